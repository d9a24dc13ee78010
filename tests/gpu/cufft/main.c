/* Compares the library's spectra with sums on the CPU. cuFFT has other kernels for each kind of length. */
#include <math.h>
#include <spectrum.h>
#include <stdio.h>

int main(void) {
    static const int lengths[] = {1024, 1000, 997};
    static float signal[1024], power[513];
    int failures = 0;
    for (int n = 0; n < 3; n++) {
        int count = lengths[n];
        double worst = 0;
        for (int i = 0; i < count; i++) signal[i] = (float)(sin(0.3 * i) + (i % 7) * 0.25);
        int status = spectrum(signal, count, power);
        for (int k = 0; k <= count / 2; k++) {
            double x = 0, y = 0;
            for (int i = 0; i < count; i++) {
                x += signal[i] * cos(6.283185307179586 * k * i / count);
                y += signal[i] * sin(6.283185307179586 * k * i / count);
            }
            double error = fabs(sqrt(power[k]) - hypot(x, y));
            if (!(error <= worst)) worst = isnan(error) ? INFINITY : error;
        }
        printf("length %d: status %d, largest error %g\n", count, status, worst);
        failures += status != 0 || worst > 0.01;
    }
    return failures;
}

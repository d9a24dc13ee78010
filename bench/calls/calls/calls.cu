// Functions that do next to nothing, so that the call is all there is to measure.
struct Point {
    float x, y;
};

extern "C" {
int add(int a, int b) { return a + b; }
bool differ(bool a, int b) { return a != (b & 1); }
int first(const int* values) { return *values; }
int quadrant(Point point) { return (point.x < 0) + 2 * (point.y < 0); }
}

#pragma once

class Vector {
public:
    __host__ __device__ Vector(float x, float y) : x(x), y(y) {}
    __host__ __device__ float dot(const Vector& other) const { return x * other.x + y * other.y; }

private:
    float x, y;
};

struct Tagged {
    bool flipped;
};

class Plane : public Tagged {
public:
    __device__ double distance(Vector point) const { return (flipped ? -1 : 1) * (normal.dot(point) - offset); }

private:
    Vector normal;
    double offset;
};

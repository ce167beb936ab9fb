// Points, rays and spheres in three dimensions.
#ifndef GEOMETRY_HPP
#define GEOMETRY_HPP

#include <optional>

struct Vector {
    double x, y, z;
};

Vector operator+(const Vector &a, const Vector &b);
Vector operator-(const Vector &a, const Vector &b);
Vector operator*(double factor, const Vector &v);
double dot(const Vector &a, const Vector &b);
Vector unit(const Vector &v);

struct Ray {
    Vector origin;
    Vector direction; // of length 1
};

struct Sphere {
    Vector centre;
    double radius;

    // How far along the ray it enters the sphere, if it does.
    std::optional<double> distance_along(const Ray &ray) const;
};

#endif

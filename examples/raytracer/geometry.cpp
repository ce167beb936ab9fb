// Vector arithmetic, and where a ray meets a sphere.
#include "geometry.hpp"

#include <cmath>

Vector operator+(const Vector &a, const Vector &b)
{
    return {a.x + b.x, a.y + b.y, a.z + b.z};
}

Vector operator-(const Vector &a, const Vector &b)
{
    return {a.x - b.x, a.y - b.y, a.z - b.z};
}

Vector operator*(double factor, const Vector &v)
{
    return {factor * v.x, factor * v.y, factor * v.z};
}

double dot(const Vector &a, const Vector &b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

Vector unit(const Vector &v)
{
    return 1 / std::sqrt(dot(v, v)) * v;
}

std::optional<double> Sphere::distance_along(const Ray &ray) const
{
    Vector to_centre = centre - ray.origin;
    double closest = dot(to_centre, ray.direction);
    double half_chord_squared = radius * radius - dot(to_centre, to_centre) + closest * closest;
    if (half_chord_squared < 0)
        return std::nullopt;
    double distance = closest - std::sqrt(half_chord_squared);
    return distance > 0 ? std::optional(distance) : std::nullopt;
}

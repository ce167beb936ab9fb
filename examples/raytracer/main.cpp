// Renders a spiral of shiny balls on a floor, with shadows and reflections, as a grey PGM image.
#include "geometry.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace
{

using Scene = std::vector<Sphere>;

constexpr Vector to_sun{-0.48, 0.8, -0.36};
constexpr double sky = 0.8, ambient = 0.1, reflectance = 0.35;
constexpr int max_bounces = 4;

struct Hit {
    const Sphere *sphere = nullptr;
    double distance = INFINITY;
};

// The floor is one huge sphere. Turning by the golden angle spaces the balls evenly.
Scene make_scene(long balls)
{
    Scene scene{{{0, -1000, 0}, 1000}};
    for (long i = 0; i < balls; i++) {
        double angle = 2.39996 * double(i), reach = 0.7 * std::sqrt(double(i) + 0.5);
        scene.push_back({{reach * std::cos(angle), 0.5, reach * std::sin(angle)}, 0.5});
    }
    return scene;
}

Hit first_hit(const Scene &scene, const Ray &ray)
{
    Hit hit;
    for (const Sphere &sphere : scene)
        if (auto distance = sphere.distance_along(ray); distance && *distance < hit.distance)
            hit = {&sphere, *distance};
    return hit;
}

// From 0 to 1.
double brightness(const Scene &scene, const Ray &ray, int bounces)
{
    Hit hit = first_hit(scene, ray);
    if (!hit.sphere || bounces > max_bounces)
        return sky;
    Vector point = ray.origin + hit.distance * ray.direction;
    Vector normal = unit(point - hit.sphere->centre);
    double sunlight = first_hit(scene, {point, to_sun}).sphere ? 0 : dot(normal, to_sun);
    Ray reflected{point, ray.direction - 2 * dot(ray.direction, normal) * normal};
    return (1 - reflectance) * std::max(ambient, sunlight) +
           reflectance * brightness(scene, reflected, bounces + 1);
}

} // namespace

int main(int argc, char **argv)
{
    long size = argc == 3 ? std::strtol(argv[1], nullptr, 10) : 0;
    if (size < 1) {
        std::fputs("usage: raytracer PIXELS BALLS > image.pgm\n", stderr);
        return 2;
    }
    Scene scene = make_scene(std::strtol(argv[2], nullptr, 10));
    std::printf("P5 %ld %ld 255\n", size, size);
    for (long row = 0; row < size; row++)
        for (long column = 0; column < size; column++) {
            Vector towards{double(column) / double(size) - 0.5, 0.1 - double(row) / double(size),
                           1};
            std::putchar(int(255 * brightness(scene, {{0, 4, -9}, unit(towards)}, 0)));
        }
    return 0;
}

// Builds the mass matrix of a seven-joint robot arm at each pose of a path, and the torques for the path.
// Nothing is wrong: the Jacobian is read by columns, but it is tiny and stays in the cache.
#include "harness.h"
#include <array>
#include <vector>

constexpr int joints = 7, axes = 6;

template <int Rows, int Cols> using Matrix = std::array<std::array<double, Cols>, Rows>;

struct Pose {
    Matrix<axes, joints> jacobian;
    std::array<double, joints> acceleration;
};

// The mass of the payload along three axes, then its moments of inertia.
constexpr std::array<double, axes> payload = {4.5, 4.5, 4.5, 0.02, 0.03, 0.04};

static inline Matrix<joints, joints> mass_matrix(const Matrix<axes, joints> &jacobian)
{
    Matrix<joints, joints> mass;
    for (int a = 0; a < joints; ++a)
        for (int b = 0; b <= a; ++b) {
            double sum = a == b ? 0.1 : 0;
            for (int k = 0; k < axes; ++k)
                sum += jacobian[k][a] * payload[k] * jacobian[k][b]; // HOT
            mass[a][b] = mass[b][a] = sum;
        }
    return mass;
}

KERNEL void before(const std::vector<Pose> &path, std::vector<double> &torque)
{
    for (size_t p = 0; p < path.size(); ++p) {
        const auto mass = mass_matrix(path[p].jacobian);
        for (int a = 0; a < joints; ++a) {
            double sum = 0;
            for (int b = 0; b < joints; ++b)
                sum += mass[a][b] * path[p].acceleration[b];
            torque[p * joints + a] = sum;
        }
    }
}

KERNEL void after(const std::vector<Pose> &path, std::vector<double> &torque)
{
    for (size_t p = 0; p < path.size(); ++p) {
        const auto mass = mass_matrix(path[p].jacobian);
        for (int a = 0; a < joints; ++a) {
            double sum = 0;
            for (int b = 0; b < joints; ++b)
                sum += mass[a][b] * path[p].acceleration[b];
            torque[p * joints + a] = sum;
        }
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    std::vector<Pose> path(opt.n);
    long draw = 0;
    for (Pose &pose : path) {
        for (auto &row : pose.jacobian)
            for (double &entry : row)
                entry = sample(draw++) - 0.5;
        for (double &a : pose.acceleration)
            a = sample(draw++);
    }
    std::vector<double> torque(opt.n * joints);
    double start = now();
    (opt.after ? after : before)(path, torque);
    double seconds = now() - start;
    report(checksum(torque.data(), torque.size()), seconds);
    return 0;
}

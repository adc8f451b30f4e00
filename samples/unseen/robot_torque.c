// Maps the force on a robot's gripper to joint torques at each pose along a path.
// Clean: the Jacobian is read by columns, but it fills only six cache lines and is used up at once.
#include "../kernels/harness.h"

enum { AXES = 6, JOINTS = 8 };

static inline double column_dot(const double (*jacobian)[JOINTS], int joint, const double *wrench)
{
    double sum = 0;
    for (int a = 0; a < AXES; a++)
        sum += jacobian[a][joint] * wrench[a]; // HOT
    return sum;
}

KERNEL void before(long poses, const double *jacobians, const double *wrenches, double *torque)
{
    for (long p = 0; p < poses; p++) {
        const double (*jacobian)[JOINTS] = (const double (*)[JOINTS])(jacobians + p * AXES * JOINTS);
        for (int j = 0; j < JOINTS; j++)
            torque[p * JOINTS + j] += column_dot(jacobian, j, wrenches + p * AXES);
    }
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const long n = opt.n;
    double *jacobians = new_samples(n * AXES * JOINTS), *wrenches = new_samples(n * AXES);
    double *torque = new_samples(n * JOINTS);
    double start = now();
    before(n, jacobians, wrenches, torque); // The twins are the same.
    double seconds = now() - start;
    report(checksum(torque, n * JOINTS), seconds);
    return 0;
}

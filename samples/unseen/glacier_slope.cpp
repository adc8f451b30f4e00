// Smooths the surface of a glacier with a five-point rule on a sparse matrix in compressed rows.
// Healthy: the reads go through an index array, but the neighbours of a node are near it in memory.
#include "../kernels/harness.h"
#include <vector>

struct Sparse {
    std::vector<int> start{0}, column;
    std::vector<float> weight;
    double row_times(size_t row, const std::vector<double> &x) const
    {
        double sum = 0;
        for (int k = start[row]; k < start[row + 1]; k++)
            sum += weight[k] * x[column[k]]; // HOT
        return sum;
    }
};

KERNEL void before(const Sparse &a, std::vector<double> &height, std::vector<double> &next)
{
    for (size_t node = 0; node < height.size(); node++)
        next[node] = a.row_times(node, height);
    height.swap(next);
}

KERNEL void after(const Sparse &a, std::vector<double> &height, std::vector<double> &next)
{
    for (size_t node = 0; node < height.size(); node++)
        next[node] = a.row_times(node, height);
    height.swap(next);
}

int main(int argc, char **argv)
{
    Options opt = parse_options(argc, argv);
    const int n = opt.n, width = 90;
    Sparse a;
    std::vector<double> height(n), next(n);
    for (int node = 0; node < n; node++) {
        height[node] = sample(node);
        for (int other : {node - width, node - 1, node, node + 1, node + width})
            if (other >= 0 && other < n) {
                a.column.push_back(other);
                a.weight.push_back(other == node ? 0.5f : 0.125f);
            }
        a.start.push_back(a.column.size());
    }
    double start = now();
    for (int step = 0; step < 1200; step++)
        (opt.after ? after : before)(a, height, next);
    double seconds = now() - start;
    report(checksum(height.data(), n), seconds);
    return 0;
}

// Blocks from `new` and from a container, and accesses that are inlined from the standard library.
#include <numeric>
#include <vector>

namespace grid {
template <class T> __attribute__((noinline)) T total(const std::vector<T> &cells)
{
    return std::accumulate(cells.begin(), cells.end(), T()); // USE_VECTOR
}
} // namespace grid

int main(int argc, char **)
{
    const int n = 2000 * argc;
    std::vector<double> cells(n); // GET_VECTOR
    volatile long *raw = new long[n]; // GET_NEW
    for (int i = 0; i < n; i++) raw[i] = i; // USE_NEW
    return grid::total(cells) != 0;
}

// The records lie in the last of the blocks that their vector has had.
#include <cstdio>
#include <vector>

struct Cell {
    double place[3], speed[3], stress[6], charge, age, spare[7];
};

__attribute__((noinline)) double total(const std::vector<Cell> &cells)
{
    double sum = 0;
    for (const Cell &cell : cells)
        sum += cell.charge; // HOT
    return sum;
}

int main()
{
    std::vector<Cell> cells;
    for (int k = 0; k < 6000; k++)
        cells.emplace_back().charge = k;
    double sum = 0;
    for (int pass = 0; pass < 60; pass++, cells[pass].charge++)
        sum += total(cells);
    printf("%f\n", sum);
}

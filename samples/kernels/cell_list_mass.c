// Mass in each cell of a linked-cell molecular dynamics grid, found by following each cell's chain of
// atoms.
// Problem: the atoms of a cell are scattered through memory, so every link is a miss that waits for the one
// before. No loop change helps. Fix: store the atoms sorted by cell.
#include "harness.h"

struct Atom {
    struct Atom *next;
    double mass;
};

KERNEL void before(long cells, struct Atom *const *head, double *mass)
{
    for (long c = 0; c < cells; c++) {
        double sum = 0;
        for (const struct Atom *atom = head[c]; atom; atom = atom->next) // HOT
            sum += atom->mass; // HOT
        mass[c] = sum;
    }
}

KERNEL void after(long cells, struct Atom *const *head, double *mass)
{
    for (long c = 0; c < cells; c++) {
        double sum = 0;
        for (const struct Atom *atom = head[c]; atom; atom = atom->next)
            sum += atom->mass;
        mass[c] = sum;
    }
}

int main(int argc, char **argv)
{
    const Options opt = parse_options(argc, argv);
    const long n = opt.n, cells = n / 200 + 1;
    struct Atom *atoms = allocate(n, sizeof *atoms), **head = allocate(cells, sizeof *head);
    double *mass = allocate(cells, sizeof *mass);
    long *slot = allocate(n, sizeof *slot);
    unsigned long random = 1;
    for (long i = 0; i < n; i++) { // the identity, or an inside-out shuffle
        random = random * 6364136223846793005ul + 1442695040888963407ul;
        const long j = opt.after ? i : (long)(random >> 33) % (i + 1);
        slot[i] = slot[j];
        slot[j] = i;
    }
    for (long i = n - 1; i >= 0; i--) {
        atoms[slot[i]] = (struct Atom){head[i / 200], 1 + sample(i)};
        head[i / 200] = &atoms[slot[i]];
    }

    const double start = now();
    for (int rep = 0; rep < 10; rep++)
        (opt.after ? after : before)(cells, head, mass);
    const double seconds = now() - start;

    report(checksum(mass, cells), seconds);
    free(atoms);
    free(head);
    free(mass);
    free(slot);
    return 0;
}

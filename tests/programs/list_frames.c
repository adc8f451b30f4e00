// Walks each of some scattered lists once in each of a few frames. Swapping the two loops would save most of the walks,
// but nodes in order would save far more.
#include "../../samples/kernels/harness.h"

enum { LISTS = 2000, LENGTH = 100, FRAMES = 4, NODES = LISTS * LENGTH };

typedef struct Node {
    struct Node *next;
    double weight, spare[6];
} Node;

KERNEL double moment(const Node *own, double scale)
{
    double sum = 0;
    for (; own; own = own->next)
        sum += scale * own->weight; // HOT
    return sum;
}

KERNEL void frames(Node *const *heads, double *moments)
{
    for (int frame = 0; frame < FRAMES; frame++)
        for (int list = 0; list < LISTS; list++)
            moments[frame * LISTS + list] = moment(heads[list], 1 + frame);
}

int main(void)
{
    Node *nodes = allocate(NODES, sizeof *nodes), **heads = allocate(LISTS, sizeof *heads);
    long *order = allocate(NODES, sizeof *order);
    unsigned long state = 1;
    for (long k = 0; k < NODES; k++) {
        const long other = ((state = state * 6364136223846793005u + 1) >> 33) % (k + 1);
        order[k] = order[other];
        order[other] = k;
    }
    for (long k = 0; k < NODES; k++) {
        nodes[order[k]] = (Node){.next = k % LENGTH ? heads[k / LENGTH] : NULL, .weight = k};
        heads[k / LENGTH] = &nodes[order[k]];
    }
    double *moments = new_samples(FRAMES * LISTS);
    frames(heads, moments);
    report(checksum(moments, FRAMES * LISTS), 0);
}

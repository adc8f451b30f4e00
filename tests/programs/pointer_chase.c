// One random cycle through 32 MiB of nodes, so that each load waits for the one before.
#include <stdio.h>
#include <stdlib.h>

struct node {
    struct node *next;
    long value, unused[6];
};

int main(void) {
    long count = 1 << 19, sum = 0;
    unsigned long random = 1;
    struct node *all = malloc(count * sizeof *all), *at = all;
    for (long i = 0; i < count; i++) all[i].next = all + i, all[i].value = i;
    for (long i = count - 1; i > 0; i--) {
        random = random * 6364136223846793005UL + 1;
        struct node *other = all + (random >> 33) % i, *next = all[i].next;
        all[i].next = other->next;
        other->next = next;
    }
    for (long i = 0; i < 6 * count; i++) sum += at->value, at = at->next; // HOT
    printf("%ld\n", sum);
}

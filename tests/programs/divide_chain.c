// The opposite of at_bandwidth_limit.c: all data in L1, limited by a chain of divisions. The verdict should differ.
#include <stdio.h>
#include <string.h>
static double d[1000], r[1000];
int main(int argc, char **argv) {
    if (argc < 2) return 2;
    double x = 1;
    for (int i = 0; i < 1000; i++) d[i] = 1.5 + i % 3, r[i] = 1 / d[i];
    int fix = !strcmp(argv[1], "after");
    for (int s = 0; s < 20000; s++)
        if (fix) for (int i = 0; i < 1000; i++) x = (x + 1) * r[i];
        else for (int i = 0; i < 1000; i++) x = (x + 1) / d[i]; // HOT
    printf("%.8g\n", x);
}

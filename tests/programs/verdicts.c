// Prints a result and a number that differs on every run. Macros make it wrong in several ways.
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef ERROR
#define ERROR 0
#endif

int main(void)
{
#ifdef BROKEN
#error this variant does not build
#endif
#ifdef CRASH
    fputs("about to give up\n", stderr);
    abort();
#endif
#ifdef HANG
    FILE *note = fopen("started", "w");
    fprintf(note, "%d\n", getpid());
    fclose(note);
    pause();
#endif
    printf("process %d\nresult %.12f\n", getpid(), 2.5 * (1 + ERROR));
    return 0;
}

// Loads, runs and unloads each library that is named, and prints where its function was.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW);
        if (!library) return 1;
        void (*sweep)(void) = (void (*)(void))dlsym(library, "sweep");
        sweep();
        printf("%p\n", (void *)sweep);
        dlclose(library);
    }
    return 0;
}

// Finds the platform with no link to OpenCL: in the library that the argument names, and through
// the table that an ICD loader would use.
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *library = dlopen(argv[1], RTLD_NOW);
    int (*platforms)(unsigned, void *, void *) = library ? dlsym(library, "clGetPlatformIDs") : NULL;
    int (***platform)(void *, unsigned, size_t, void *, void *);
    if (!platforms || platforms(1, &platform, NULL)) return 9;
    enum { GET_PLATFORM_INFO = 1, PLATFORM_NAME = 0x902 };
    char name[32];
    (*platform)[GET_PLATFORM_INFO](platform, PLATFORM_NAME, sizeof name, name, NULL);
    puts(name);
}

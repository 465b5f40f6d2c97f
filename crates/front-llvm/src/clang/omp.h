// Stands in for OpenMP's header, which nvcc gets from the host's compiler and clang may lack.
#pragma once

extern "C" {
int omp_get_max_threads();
int omp_get_num_procs();
int omp_get_num_threads();
int omp_get_thread_num();
int omp_in_parallel();
void omp_set_dynamic(int);
void omp_set_nested(int);
void omp_set_num_threads(int);
double omp_get_wtick();
double omp_get_wtime();
}

// Stands in for OpenMP's header, which nvcc gets from the host's compiler and clang may lack.
#pragma once

#ifdef __WARPVET_RUN__
// The program is built without OpenMP, so each parallel region has one thread.
#include <sys/time.h>
static inline int omp_get_max_threads(void) { return 1; }
static inline int omp_get_num_procs(void) { return 1; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_thread_num(void) { return 0; }
static inline int omp_in_parallel(void) { return 0; }
static inline void omp_set_dynamic(int is_on) {}
static inline void omp_set_nested(int is_on) {}
static inline void omp_set_num_threads(int count) {}
static inline double omp_get_wtick(void) { return 1e-6; }
static inline double omp_get_wtime(void) {
  struct timeval now;
  gettimeofday(&now, 0);
  return now.tv_sec + now.tv_usec * 1e-6;
}
#else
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
#endif

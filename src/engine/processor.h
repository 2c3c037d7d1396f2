// What the processor can do beyond what the build assumes.
#pragma once

#include "engine/no_postgres.h"

// Compiles a function for processors of which has_avx2() holds.
#ifdef __x86_64__
#define WEIR_FOR_AVX2 [[gnu::target("avx2,bmi,bmi2,popcnt")]]
#else
#define WEIR_FOR_AVX2
#endif

namespace weir::engine {

inline bool has_avx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
#else
  return false;
#endif
}

}  // namespace weir::engine

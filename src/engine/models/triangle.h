// Symmetric matrices, kept as their lower triangle, row by row.
#pragma once

#include <span>
#include <vector>

#include "engine/no_postgres.h"

namespace weir::engine::models {

inline constexpr std::size_t triangle_size(std::size_t rows) { return rows * (rows + 1) / 2; }

// For column <= row.
inline constexpr std::size_t triangle_place(std::size_t row, std::size_t column) {
  return triangle_size(row) + column;
}

// Adds scale × v × vᵀ.
void add_outer_product(std::span<double> matrix, std::span<const double> v, double scale);

std::vector<double> symmetric_product(std::span<const double> matrix, std::span<const double> v);

// An x for which matrix × x = v, where the matrix is positive semidefinite. An unknown that the
// earlier ones determine, or all but do, is 0.
std::vector<double> solve_symmetric(std::span<const double> matrix, std::span<const double> v);

}  // namespace weir::engine::models

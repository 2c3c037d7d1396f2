#include "engine/models/triangle.h"

#include <cmath>
#include <numeric>

namespace weir::engine::models {

void add_outer_product(std::span<double> matrix, std::span<const double> v, double scale) {
  double* row = matrix.data();
  const double* const values = v.data();
  for (std::size_t i = 0; i < v.size(); row += ++i) {
    const double factor = scale * values[i];
    if (factor == 0) continue;
    for (std::size_t j = 0; j <= i; ++j) row[j] += factor * values[j];
  }
}

std::vector<double> symmetric_product(std::span<const double> matrix, std::span<const double> v) {
  std::vector<double> product(v.size());
  for (std::size_t i = 0; i < v.size(); ++i) {
    for (std::size_t j = 0; j < i; ++j) {
      product[i] += matrix[triangle_place(i, j)] * v[j];
      product[j] += matrix[triangle_place(i, j)] * v[i];
    }
    product[i] += matrix[triangle_place(i, i)] * v[i];
  }
  return product;
}

// Cholesky's method. A column that is dropped has zeros in the factor, its diagonal included.
std::vector<double> solve_symmetric(std::span<const double> matrix, std::span<const double> v) {
  constexpr double kLeastNewShare = 1e-11;
  const std::size_t size = v.size();
  std::vector<double> factor(triangle_size(size));
  std::vector<double> x(size);
  for (std::size_t i = 0; i < size; ++i) {
    double* const row = &factor[triangle_place(i, 0)];
    for (std::size_t j = 0; j <= i; ++j) {
      const double* const other = &factor[triangle_place(j, 0)];
      const double given = matrix[triangle_place(i, j)];
      const double rest = given - std::inner_product(row, row + j, other, 0.0);
      if (j < i) {
        row[j] = other[j] == 0 ? 0 : rest / other[j];
      } else if (rest > 0 && rest > given * kLeastNewShare) {
        row[i] = std::sqrt(rest);
        x[i] = (v[i] - std::inner_product(row, row + i, x.data(), 0.0)) / row[i];
      }
    }
  }
  for (std::size_t i = size; i-- > 0;) {
    const double* const row = &factor[triangle_place(i, 0)];
    x[i] = row[i] == 0 ? 0 : x[i] / row[i];
    for (std::size_t j = 0; j < i; ++j) x[j] -= row[j] * x[i];
  }
  return x;
}

}  // namespace weir::engine::models

// The product of two matrices of doubles. The including namespace supplies Ops<double>.

template <int Rows, int Vectors>
void multiply_block(const simd::MatrixProduct& job, std::size_t row, std::size_t column) {
  using O = Ops<double>;
  typename O::Vector sums[Rows][Vectors];
  ONNXVERIFY_UNROLL for (int i = 0; i < Rows * Vectors; ++i) {
    sums[i / Vectors][i % Vectors] = O::set(0);
  }
  const double* left = job.left + row * job.left_row_step;
  const double* right = job.right + column;
  for (std::size_t k = 0; k < job.inner;
       ++k, left += job.left_inner_step, right += job.right_step) {
    typename O::Vector across[Vectors];
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      across[v] = O::load(right + v * O::kWidth);
    }
    ONNXVERIFY_UNROLL for (int r = 0; r < Rows; ++r) {
      const auto factor = O::set(left[r * job.left_row_step]);
      ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[r][v] = O::mul_add(across[v], factor, sums[r][v]);
      }
    }
  }
  const auto sign = O::set(job.sign);
  double* const corner = job.target + row * job.target_step + column;
  const std::size_t step = job.target_step;
  ONNXVERIFY_UNROLL for (int r = 0; r < Rows; ++r) {
    ONNXVERIFY_UNROLL for (int v = 0; v < Vectors; ++v) {
      double* target = corner + r * step + v * O::kWidth;
      O::store(O::mul_add(sums[r][v], sign, O::load(target)), target);
    }
  }
}

template <int Vectors, int Rows = Ops<double>::columns_for(Vectors)>
void multiply_rows(const simd::MatrixProduct& job, std::size_t row, std::size_t column) {
  for (; row + Rows <= job.rows; row += Rows) {
    multiply_block<Rows, Vectors>(job, row, column);
  }
  if constexpr (Rows > 1) {
    multiply_rows<Vectors, Rows / 2>(job, row, column);
  }
}

template <int Vectors>
void multiply_columns(const simd::MatrixProduct& job, std::size_t column) {
  constexpr std::size_t kColumns = Vectors * Ops<double>::kWidth;
  for (; column + kColumns <= job.columns; column += kColumns) {
    multiply_rows<Vectors>(job, 0, column);
  }
  if constexpr (Vectors > 1) {
    multiply_columns<Vectors / 2>(job, column);
  }
}

void multiply(const simd::MatrixProduct& job) {
  multiply_columns<Ops<double>::kCombineVectors>(job, 0);
}

#include <strata/core/columns.hpp>

#include <boost/test/unit_test.hpp>

#include <cstdio>
#include <latch>
#include <thread>

#include <unistd.h>

// OpenBLAS writes to standard error when it runs out of buffers. Each product outlasts a time
// slice, so the threads are in it together.
BOOST_AUTO_TEST_CASE(more_threads_than_blas_has_buffers_get_right_products) {
  constexpr std::size_t thread_count = 200;
  constexpr std::size_t inner_size = 10'000;
  const arma::mat ones(inner_size, 120, arma::fill::ones);
  const arma::mat twos = 2 * ones;
  std::vector<double> sums(thread_count);

  std::FILE* errors = std::tmpfile();
  BOOST_TEST_REQUIRE(errors != nullptr);
  const int saved_descriptor = dup(STDERR_FILENO);
  dup2(fileno(errors), STDERR_FILENO);
  {
    std::latch start(thread_count);
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (double& sum : sums) {
      threads.emplace_back([&] {
        start.arrive_and_wait();
        sum = arma::accu(arma::mat(ones.t() * twos));
      });
    }
  }
  dup2(saved_descriptor, STDERR_FILENO);
  close(saved_descriptor);
  BOOST_TEST(lseek(fileno(errors), 0, SEEK_END) == 0);
  BOOST_TEST(std::fclose(errors) == 0);
  BOOST_TEST(sums == std::vector(thread_count, 2.0 * inner_size * 120 * 120));
}

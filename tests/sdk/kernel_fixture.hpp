#pragma once

#include "conformance/trial.hpp"
#include "sdk/core/kernel/targets.hpp"

#include <strata/core/simd.hpp>

#include <boost/test/unit_test.hpp>
#include <hwy/targets.h>

namespace strata::test {

/// Runs `body` once on each instruction set that this processor has.
inline void on_every_target(const std::function<void()>& body) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    BOOST_TEST_CONTEXT("on " << hwy::TargetName(target)) {
      BOOST_TEST_REQUIRE(simd_target() == hwy::TargetName(target));
      body();
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

inline void check(const Mismatch& found) {
  BOOST_TEST(found.in_double < 1e-6);
  BOOST_TEST(found.in_float < 2e-4);
}

inline const Channel laplacian{{{2, 0}, 1}, {{0, 2}, 1}};

} // namespace strata::test

#pragma once

namespace strata {

namespace kernel {
double peak_flops();
}

void time_algebra();

} // namespace strata

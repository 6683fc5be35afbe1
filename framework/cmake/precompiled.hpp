// The precompiled header of strata's own build: what most sources include, and what seldom changes.
// Each source must still include what it uses.
#include <strata/core/assert.hpp>
#include <strata/core/columns.hpp>
#include <strata/stage.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <format>
#include <map>
#include <numeric>
#include <ranges>
#include <set>
#include <span>

// <filesystem> includes <format>, whose inline functions instantiate every formatter in each
// translation unit, at a cost of a second. libstdc++ makes these declarations itself only in C++20.
#if _GLIBCXX_RELEASE == 16
namespace std::__format { // NOLINT(bugprone-std-namespace-modification)
extern template _Sink_iter<char> __do_vformat_to<char, 1>(_Sink_iter<char>, string_view,
                                                          format_context&);
extern template _Sink_iter<wchar_t> __do_vformat_to<wchar_t, 1>(_Sink_iter<wchar_t>, wstring_view,
                                                                wformat_context&);
} // namespace std::__format
#endif

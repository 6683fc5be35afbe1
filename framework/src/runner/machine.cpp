#include "runner/machine.hpp"
#include "pipeline/size.hpp"
#include "runner/files.hpp"

#include <strata/core/simd.hpp>

#include <cblas.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <sstream>
#include <vector>

namespace strata {
namespace {

namespace fs = std::filesystem;

constexpr double no_limit = std::numeric_limits<double>::infinity();

/// The rest of the line that starts with `key`.
std::string value_in(const char* file, const std::string& key) {
  const std::string text = "\n" + read_file(file).value_or("");
  const std::size_t found = text.find("\n" + key);
  const std::size_t start = found + 1 + key.size();
  return found == std::string::npos ? "" : text.substr(start, text.find('\n', start) - start);
}

/// A control group's file holds a number, or a quota and its period. "max" and -1 set no limit.
double limit_in(const fs::path& file) {
  std::istringstream text(read_file(file).value_or(""));
  double quota = 0;
  if (!(text >> quota) || quota <= 0) {
    return no_limit;
  }
  double period = 0;
  return text >> period ? quota / period : quota;
}

/// The folders of this process's control groups that may limit `controller`, and those above them.
std::vector<fs::path> control_groups(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::istringstream lines(read_file(root / "proc/self/cgroup").value_or(""));
  // A line is "4:cpu,cpuacct:/group" in v1, and "0::/group" in v2.
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::string number;
    std::string controllers;
    std::string group;
    std::getline(fields, number, ':');
    std::getline(fields, controllers, ':');
    std::getline(fields, group);
    fs::path folder = root / "sys/fs/cgroup";
    if (("," + controllers + ",").contains("," + controller + ",")) {
      folder /= controller;
    } else if (!controllers.empty()) {
      continue;
    }
    folders.push_back(folder);
    for (const fs::path& part : fs::path(group).relative_path()) {
      folder /= part;
      folders.push_back(folder);
    }
  }
  return folders;
}

/// Slurm tells a job what it was given, also where no control group enforces it. 0 is a whole node.
double slurm_limit(const char* variable) {
  const char* text = std::getenv(variable);
  const double value = text != nullptr ? std::strtod(text, nullptr) : 0;
  if (value > 0) {
    return value;
  }
  return no_limit;
}

} // namespace

std::size_t usable_cores(const fs::path& root) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  double cores = std::min<double>(CPU_COUNT(&allowed), slurm_limit("SLURM_CPUS_ON_NODE"));
  for (const fs::path& group : control_groups(root, "cpu")) {
    cores = std::min(cores, limit_in(group / "cpu.max"));
    if (const double period = limit_in(group / "cpu.cfs_period_us"); period != no_limit) {
      cores = std::min(cores, limit_in(group / "cpu.cfs_quota_us") / period);
    }
  }
  return std::max(1L, std::lround(cores));
}

double usable_memory(const fs::path& root) {
  double bytes =
      std::min({static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
                mebibyte * slurm_limit("SLURM_MEM_PER_NODE"),
                mebibyte * slurm_limit("SLURM_MEM_PER_CPU") * slurm_limit("SLURM_CPUS_ON_NODE")});
  for (const fs::path& group : control_groups(root, "memory")) {
    bytes = std::min(
        {bytes, limit_in(group / "memory.max"), limit_in(group / "memory.limit_in_bytes")});
  }
  return bytes;
}

std::string processor_name() {
  return value_in("/proc/cpuinfo", "model name\t: ");
}

std::string blas_kernel() {
  return openblas_get_corename();
}

void prepare_kernels() {
  if (const char* target = std::getenv("STRATA_SIMD")) {
    limit_simd(target);
  }
}

} // namespace strata

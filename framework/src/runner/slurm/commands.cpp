#include "runner/slurm/commands.hpp"
#include "pipeline/size.hpp"
#include "sdk/core/process.hpp"

#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <sstream>

namespace strata::slurm {
namespace {

/// Every word reaches the job as an argument, so that no shell ever reads a user's text. The script
/// opens the log, since Slurm would take a % or a backslash in its path for a pattern.
constexpr const char* job_script = R"sh(#!/bin/sh
log=$1$SLURM_ARRAY_TASK_ID.log
shift
exec "$@" "$SLURM_ARRAY_TASK_ID" >"$log" 2>&1
)sh";

/// Slurm's commands exit with 1 whatever the cause, so its words must tell. They are those of
/// slurm_strerror, and the reasons that it gives for a limit of an association or a QOS.
Refusal::Cause cause_of(const std::string& errors) {
  const auto says = [&](const char* words) { return boost::icontains(errors, words); };
  // A limit on one job's size or time ends in the same sentence as a limit on their number.
  if (says("MaxSubmit") || (says("job submit limit") && !says("PerJob") && !says("QOSMin"))) {
    return Refusal::Cause::too_many_jobs;
  }
  // A dependency is a problem once Slurm has forgotten its job, which the next poll finds out.
  constexpr std::array passing{"timed out",
                               "Unable to contact slurm controller",
                               "Zero Bytes were transmitted",
                               "Communication connection failure",
                               "standby mode",
                               "temporarily",
                               "try again",
                               "Job dependency problem"};
  return std::ranges::any_of(passing, says) ? Refusal::Cause::busy : Refusal::Cause::lasting;
}

/// The user's own filters would hide jobs from squeue and scancel, and SBATCH_WAIT would keep
/// sbatch from returning until its jobs have ended.
std::vector<std::string> without_unwanted_variables() {
  std::vector<std::string> words;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    const std::string_view name = entry.substr(0, entry.find('='));
    if (name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_") || name == "SBATCH_WAIT") {
      words.insert(words.end(), {"-u", std::string(name)});
    }
  }
  return words;
}

std::string output_of(const std::string& program, const std::string& cluster,
                      const std::vector<std::string>& arguments, const std::string& input = "") {
  constexpr int not_found = 127;
  std::vector<std::string> words = without_unwanted_variables();
  words.push_back(program);
  if (!cluster.empty()) {
    words.push_back("--clusters=" + cluster);
  }
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Finished finished = run_program("env", words, input);
  if (finished.status == not_found) {
    throw Refusal(fmt::format("Slurm's {} is not on PATH. Give the command on the cluster's login "
                              "node.",
                              program),
                  Refusal::Cause::lasting);
  }
  if (finished.status != 0) {
    throw Refusal(fmt::format("{} failed. {}", program, boost::trim_copy(finished.errors)),
                  cause_of(finished.errors));
  }
  return finished.output;
}

std::set<std::string> clusters_in_environment() {
  std::set<std::string> clusters;
  for (const char* variable : {"SBATCH_CLUSTERS", "SLURM_CLUSTERS"}) {
    const char* value = std::getenv(variable);
    std::istringstream names(value != nullptr ? value : "");
    for (std::string name; std::getline(names, name, ',');) {
      clusters.insert(name);
    }
  }
  return clusters;
}

std::string own_user() {
  return fmt::format("--user={}", getuid());
}

} // namespace

bool JobState::has_ended() const {
  static const std::set<std::string> ends{"BOOT_FAIL", "CANCELLED",     "COMPLETED",
                                          "DEADLINE",  "FAILED",        "NODE_FAIL",
                                          "PREEMPTED", "OUT_OF_MEMORY", "TIMEOUT"};
  return ends.contains(state);
}

std::vector<std::string> Commands::sbatch_arguments(const ArrayRequest& request) const {
  // strata submits a lost job again itself, so Slurm must not.
  std::vector<std::string> words{"--parsable",
                                 "--no-requeue",
                                 "--kill-on-invalid-dep=yes",
                                 "--export=ALL",
                                 "--ntasks=1",
                                 "--job-name=" + job_name_,
                                 fmt::format("--array=0-{}", request.size - 1),
                                 fmt::format("--cpus-per-task={}", settings_.cores),
                                 "--output=/dev/null"};
  for (const auto& [flag, value] :
       {std::pair("--partition=", settings_.partition), std::pair("--account=", settings_.account),
        std::pair("--time=", settings_.time)}) {
    if (value) {
      words.push_back(flag + *value);
    }
  }
  if (settings_.memory) {
    words.push_back(
        fmt::format("--mem={:.0f}M", std::ceil(parse_size(*settings_.memory, "") / mebibyte)));
  }
  std::vector<std::string> conditions;
  for (const auto& [type, arrays] :
       {std::pair("afterok", request.after_success), std::pair("afterany", request.after_end)}) {
    if (!arrays.empty()) {
      conditions.push_back(fmt::format("{}:{}", type, fmt::join(arrays, ":")));
    }
  }
  if (!conditions.empty()) {
    words.push_back(fmt::format("--dependency={}", fmt::join(conditions, ",")));
  }
  words.insert(words.end(), {"/dev/stdin", request.log_prefix});
  words.insert(words.end(), request.command.begin(), request.command.end());
  return words;
}

ArrayId Commands::submit(const ArrayRequest& request) {
  // The answer is "ID" or "ID;CLUSTER".
  const std::string answer = output_of("sbatch", cluster_, sbatch_arguments(request), job_script);
  std::istringstream fields(answer);
  ArrayId id = 0;
  if (!(fields >> id)) {
    throw Refusal(fmt::format("sbatch answered '{}', and not with a job's number.", answer),
                  Refusal::Cause::lasting);
  }
  if (fields.get() == ';') {
    fields >> cluster_;
  }
  return id;
}

JobStates Commands::states() const {
  std::istringstream lines(output_of("squeue", cluster_,
                                     {"--noheader", "--all", "--array", "--states=all", own_user(),
                                      "--name=" + job_name_, "--format=%F %K %T %r"}));
  JobStates states;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line);
    std::pair<ArrayId, std::size_t> job;
    if (JobState state; fields >> job.first >> job.second >> state.state >> std::ws) {
      std::getline(fields, state.reason);
      states[job] = state;
    }
  }
  return states;
}

void Commands::cancel(ArrayId array) const {
  output_of("scancel", cluster_, {"--quiet", std::to_string(array)});
}

void Commands::cancel_all() const {
  std::set<std::string> clusters = clusters_in_environment();
  if (clusters.empty() || !cluster_.empty()) {
    clusters.insert(cluster_);
  }
  // One cluster that is down must not keep the others' jobs alive.
  std::exception_ptr fault;
  bool is_done = false;
  for (const std::string& cluster : clusters) {
    try {
      output_of("scancel", cluster, {"--quiet", own_user(), "--name=" + job_name_});
      is_done = is_done || cluster_.empty() || cluster == cluster_;
    } catch (const Refusal&) {
      fault = std::current_exception();
    }
  }
  if (!is_done) {
    std::rethrow_exception(fault);
  }
}

} // namespace strata::slurm

#include "sdk/core/process.hpp"

#include <strata/core/error.hpp>

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace strata {
namespace {

/// Nameless files stand in for pipes, which would have to be served all at once to avoid a
/// deadlock.
using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

Stream stream_of(const std::string& text) {
  Stream file(std::tmpfile(), std::fclose);
  if (!file || std::fwrite(text.data(), 1, text.size(), file.get()) != text.size() ||
      std::fseek(file.get(), 0, SEEK_SET) != 0) {
    throw Error("A temporary file could not be written. Is the disk full?");
  }
  return file;
}

std::string text_of(const Stream& file) {
  std::fseek(file.get(), 0, SEEK_END);
  std::string text(std::ftell(file.get()), '\0');
  std::fseek(file.get(), 0, SEEK_SET);
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  return text;
}

/// The list, ending in null, that a program is started with. It points into `words`.
std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) {
    pointers.push_back(word.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// The child's exit code, or the signal that ended it.
int wait_for(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) {
      throw std::system_error(errno, std::generic_category(), "Waiting for a program");
    }
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
}

} // namespace

Finished run_program(const std::string& name, const std::vector<std::string>& arguments,
                     const std::string& input, std::vector<std::string> variables) {
  std::vector<std::string> words{name};
  words.append_range(arguments);
  // Where a name comes twice, getenv takes the first.
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    variables.emplace_back(*inherited);
  }
  const Stream in = stream_of(input);
  const Stream out = stream_of("");
  const Stream errors = stream_of("");

  posix_spawn_file_actions_t streams;
  posix_spawn_file_actions_init(&streams);
  posix_spawn_file_actions_adddup2(&streams, fileno(in.get()), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&streams, fileno(out.get()), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&streams, fileno(errors.get()), STDERR_FILENO);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, name.c_str(), &streams, nullptr,
                                   pointers_to(words).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&streams);
  // A folder on PATH that may not be searched turns the first into the second.
  if (failure == ENOENT || failure == EACCES) {
    throw Error("The program '" + name + "' is needed, but it is not on PATH. Install it.");
  }
  if (failure != 0) {
    throw Error(fmt::format("The program '{}' could not be started: {}.", name,
                            std::generic_category().message(failure)));
  }
  const int status = wait_for(child);
  return {status, text_of(out), text_of(errors)};
}

void replace_process(std::vector<std::string> command) {
  execvp(command.front().c_str(), pointers_to(command).data());
}

} // namespace strata

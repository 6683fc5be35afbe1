// Pipelines that start from others, and stages that are like others. docs/pipelines.md has the
// rules.
#pragma once

#include "pipeline/document.hpp"
#include "plugin/registry.hpp"

namespace strata {

/// A pipeline's text, on top of all that it extends, and then each `--set KEY=VALUE`. Any base that
/// the source lacks is read. Throws BadPipeline or Error.
Node merge_document(const Source& source, const std::vector<std::string>& overrides);
/// The same, from a file.
Node read_document(const std::filesystem::path& file, const std::vector<std::string>& overrides);

/// Once the plugins are loaded: drops what replaced stages do not inherit, and fills in each
/// `like`.
void settle_stages(Node& document, const Registry& registry, Diagnostics& diagnostics);

/// The folder that a path written here is relative to.
std::filesystem::path folder_of(const SourceLocation& location,
                                const std::filesystem::path& pipeline);

} // namespace strata

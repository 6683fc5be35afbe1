#pragma once

#include <strata/reports/document.hpp>
#include <strata/reports/drawing.hpp>
#include <strata/reports/wording.hpp>
#include <strata/stage.hpp>

namespace strata {

/// The base of a reporter plugin, which only turns sections into files.
class Reporter : public Stage<Report> {
public:
  /// An override calls this too.
  void declare(Schema& schema) override;
  void outline(Report& report) const final;
  void run(Report& report, Task& task) const final;

protected:
  /// The main file is `name` and then `extension`.
  Reporter(std::string name, std::string extension)
      : name(std::move(name)), extension_(std::move(extension)) {}

  /// Returns the files, whose names are relative to the results folder.
  virtual std::vector<File> write(const std::string& title,
                                  const std::vector<Section>& sections) const;
  /// Override this in place of `write` to have the answer, the verification and the methods too.
  virtual std::vector<File> compose(const Document& document) const {
    return write(document.title, document.sections);
  }
  /// If so, the galleries have the figures of every task, whatever `limit` is.
  virtual bool shows_every_task() const { return false; }

  /// Offers the keys `title` and `note`, for the document's title and introduction.
  void declare_heading(Schema& schema);
  /// Offers the keys `labels` and `colour_range`, which fill `restyling`.
  void declare_restyling(Schema& schema);

  std::string main_file() const { return name + extension_; }
  std::string name;
  /// It has been applied to the sections' figures, but not to those in their galleries.
  Restyling restyling() const { return {labels_, colour_range_}; }

private:
  std::string extension_;
  std::vector<Gathered<Value>> show_;
  std::size_t limit_ = 8;
  std::optional<std::string> title_, note_;
  Setting labels_, colour_range_;
};

/// All sections' figures in order.
std::vector<const Figure*> figures_of(const std::vector<Section>& sections);

} // namespace strata

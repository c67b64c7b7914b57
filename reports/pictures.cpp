#include "reports/pictures.hpp"

#include <algorithm>
#include <cmath>

#include "core/util/text.hpp"
#include "reports/escape.hpp"

namespace kerncheck {
namespace {

std::string figure(const char* kind, double width, double height, const std::string& shapes,
                   const std::string& caption) {
  return fmt::format(
      R"(<figure class="{0}"><svg role="img" aria-label="{4}" viewBox="0 0 {1} {2}" width="{1}">{3}</svg><figcaption>{4}</figcaption></figure>)",
      kind, width, height, shapes, xml_text(caption));
}

std::string svg_text(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     xml_text(text));
}

std::string svg_box(const char* style, double x, double y, double width, double height,
                    const std::string& title, double opacity = 1) {
  return fmt::format(
      R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill-opacity="{:.2f}"><title>{}</title></rect>)",
      style, x, y, width, height, opacity, xml_text(title));
}

std::string size_in_ulp(double size) {
  if (size > 0 && size < 1) return fmt::format("1/{:.0f}", 1 / size);
  return size <= 4096 ? fmt::format("{:.0f}", size) : fmt::format("2^{:.0f}", std::log2(size));
}

// When `size` indices are spread over `parts` cells: the indices in one cell, as "8" or "8 to 11".
std::string span_of(int64_t part, int64_t parts, int64_t size) {
  const auto first = [&](int64_t number) {
    return static_cast<int64_t>((static_cast<__int128_t>(number) * size + parts - 1) / parts);
  };
  return first(part + 1) - first(part) == 1
             ? std::to_string(first(part))
             : fmt::format("{} to {}", first(part), first(part + 1) - 1);
}

bool is_on_path(const Finding& finding, const Step& step) {
  if (finding.path.empty()) {
    return !step.is_leaf() &&
           ('+' + finding.defect.culprit + '+').find('+' + step.op + '+') != std::string::npos;
  }
  return finding.path.find('(' + step.name + ')') != std::string::npos ||
         (finding.path + ' ').starts_with(step.name + ' ');
}

}  // namespace

std::string draw_histogram(const std::string& output, const OutputStats& stats) {
  const UlpStats ulp = stats.ulp();
  if (ulp.errors.count() <= 0) return "";
  // After zero and the least size, a bar for each octave.
  std::vector<int64_t> bars(8);
  for (size_t bin = 0; bin < ulp.errors.bins.size(); ++bin) {
    const size_t bar = bin == 0 ? 0 : 1 + (bin + 2) / 4;
    bars.resize(std::max(bars.size(), bar + 1));
    bars[bar] += ulp.errors.bins[bin];
  }
  constexpr double kLeft = 44, kWidth = 500, kTop = 10, kHeight = 130;
  const int decades =
      static_cast<int>(std::ceil(std::log10(static_cast<double>(std::ranges::max(bars)) + 1)));
  // A count of one must still have a height.
  const auto level = [&](double count) {
    return kTop + kHeight * (1 - (std::log10(count) + 0.3) / (decades + 0.3));
  };
  std::string shapes;
  for (int decade = 0; decade <= decades; decade += decades > 6 ? 2 : 1) {
    const double y = level(std::pow(10, decade));
    shapes += fmt::format(R"(<path class="grid" d="M{} {:.1f}h{}"/>)", kLeft, y, kWidth) +
              svg_text(kLeft - 6, y + 4, "end",
                       decade < 4 ? fmt::format("{:.0f}", std::pow(10, decade))
                                  : fmt::format("1e{}", decade));
  }
  const double step = kWidth / static_cast<double>(bars.size());
  for (size_t bar = 0; bar < bars.size(); ++bar) {
    const double x = kLeft + step * static_cast<double>(bar);
    const std::string size = size_in_ulp(bar == 0 ? 0 : Histogram::edge(4 * bar - 3));
    if (bars[bar] > 0) {
      const double y = level(static_cast<double>(bars[bar]));
      shapes += svg_box("bar", x + 1, y, step - 2, kTop + kHeight - y,
                        fmt::format("{} up to {} ULP", bars[bar], size));
    }
    if (bar % (bars.size() / 14 + 1) == 0)
      shapes += svg_text(x + step / 2, kTop + kHeight + 15, "middle", size);
  }
  return figure(
      "histogram", kLeft + kWidth + 10, kTop + kHeight + 22, shapes,
      fmt::format(
          "Elements of {} by their distance from the exact value, in ULP. The largest is {:.3g}; a "
          "result that cancels can be far off and still right.",
          output, ulp.max));
}

std::string draw_error_map(const Defect& defect) {
  const ErrorMap& map = defect.errors;
  if (map.wrong.empty()) return "";
  const int64_t rows = map.rows(), columns = map.columns();
  constexpr double kLeft = 56, kTop = 18;
  const double side = std::min(512 / static_cast<double>(std::max(columns, 2 * rows)), 24.0);
  const double each =
      static_cast<double>(element_count(map.shape)) / static_cast<double>(rows * columns);
  const double right = kLeft + side * static_cast<double>(columns),
               bottom = kTop + side * static_cast<double>(rows);
  std::string shapes = svg_box("right", kLeft, kTop, right - kLeft, bottom - kTop, "right");
  double total = 0;
  for (int64_t cell = 0; cell < rows * columns; ++cell) {
    const int64_t row = cell / columns, column = cell % columns;
    const auto wrong = static_cast<double>(map.wrong[cell]);
    if (wrong == 0) continue;
    total += wrong;
    shapes += svg_box(
        "wrong", kLeft + side * static_cast<double>(column), kTop + side * static_cast<double>(row),
        side, side,
        fmt::format("{:.0f} wrong in row {}, column {}", wrong, span_of(row, rows, map.height()),
                    span_of(column, columns, map.width())),
        0.35 + 0.65 * std::min(wrong / each, 1.0));
  }
  shapes +=
      svg_text(kLeft, kTop - 5, "start", "0") + svg_text(kLeft - 5, kTop + 10, "end", "row 0");
  if (columns > 1) shapes += svg_text(right, kTop - 5, "end", std::to_string(map.width() - 1));
  if (rows > 1) shapes += svg_text(kLeft - 5, bottom, "end", std::to_string(map.height() - 1));
  return figure("error-map", right + 4, bottom + 4, shapes,
                fmt::format("The wrong elements of {}{} before shrinking, in red: {:.0f} of {}. "
                            "The last axis runs across.",
                            defect.tensor.empty() ? "the result" : defect.tensor,
                            bracketed(map.shape), total, element_count(map.shape)));
}

std::string draw_graph(const Finding& finding) {
  const std::vector<Step>& steps = finding.test.program.steps;
  if (steps.empty()) return "";
  constexpr double kWidth = 210, kHeight = 40, kGapX = 20, kGapY = 28;
  std::vector<int> depth(steps.size()), filled(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    for (const size_t input : steps[i].inputs) depth[i] = std::max(depth[i], depth[input] + 1);
  }
  std::vector<std::pair<double, double>> at;
  std::string edges, nodes;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i];
    const double x = 2 + (kWidth + kGapX) * filled[depth[i]]++,
                 y = 2 + (kHeight + kGapY) * depth[i];
    at.emplace_back(x + kWidth / 2, y + kHeight);
    const bool marked = is_on_path(finding, step);
    for (const size_t input : step.inputs) {
      // An edge that skips a level swings out, so as not to vanish behind the box between.
      const double swing = depth[i] - depth[input] > 1 ? kWidth * 0.75 : 0;
      const auto [from_x, from_y] = at[input];
      edges +=
          fmt::format(R"(<path class="edge{}" d="M{} {}C{} {} {} {} {} {}v6l-4 -7m4 7l4 -7"/>)",
                      marked && is_on_path(finding, steps[input]) ? " marked" : "", from_x, from_y,
                      from_x + swing, from_y + 14, at[i].first + swing, y - 20, at[i].first, y - 6);
    }
    const std::string what = step.is_leaf()
                                 ? step.name
                                 : fmt::format("{} = {}{}{}", step.name, step.op,
                                               step.context.empty() ? "" : " under ", step.context);
    nodes += svg_box(marked ? "node marked" : "node", x, y, kWidth, kHeight,
                     step.is_leaf() ? step.name : finding.test.program.expression(i)) +
             svg_text(at[i].first, y + 17, "middle", what) +
             svg_text(at[i].first, y + 32, "middle",
                      fmt::format("{}{}", info(step.dtype).name, bracketed(step.shape)));
  }
  return figure("graph", (kWidth + kGapX) * std::ranges::max(filled) + kWidth / 4,
                (kHeight + kGapY) * (std::ranges::max(depth) + 1) - kGapY + 4, edges + nodes,
                finding.path.empty()
                    ? "The shrunk graph, with the ops at fault in red."
                    : "In red, the tag's path from its source to the op at fault: " + finding.path);
}

}  // namespace kerncheck

#include "reports/models/model_page.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/util/text.hpp"
#include "reports/escape.hpp"
#include "reports/models/model_fields.hpp"

namespace kerncheck {
namespace {

// In pixels.
constexpr double kLeftMargin = 76, kUsualWidth = 980, kLeastColumn = 13, kMostColumn = 64;
constexpr double kLaneHeight = 40, kHalfHeight = 13, kDecadeHeight = 34, kLetterWidth = 6.6;
constexpr size_t kMostLanes = 6, kMostLetters = 34;
constexpr int kLeastDecade = -4;

const char* colour_of(const std::string& format) {
  if (format == "float") return "float";
  if (format.find("int") == std::string::npos) return "minifloat";
  if (format == "uint8") return "unsigned8";
  return format == "int8" ? "bits8" : format.ends_with("int16") ? "bits16" : "bits4";
}

// The layers' names without the folders that all of them share, and without a last part that only
// repeats the op. What is still too long loses its middle.
std::vector<std::string> short_names(const std::vector<ModelLayer>& layers) {
  std::string shared = layers[0].name;
  for (const ModelLayer& layer : layers)
    shared.erase(std::ranges::mismatch(shared, layer.name).in1, shared.end());
  std::vector<std::string> names;
  for (const ModelLayer& layer : layers) {
    std::string name = layer.name.substr(shared.rfind('/') + 1);
    const size_t last = name.rfind('/');
    if (last != std::string::npos && last > 0 &&
        layer.op.find(name.substr(last + 1, 4)) != std::string::npos)
      name.resize(last);
    if (name.size() > kMostLetters)
      name.replace(kMostLetters / 2 - 1, name.size() - kMostLetters + 3, "...");
    names.push_back(std::move(name));
  }
  return names;
}

class ModelFigure {
 public:
  explicit ModelFigure(const ModelView& view)
      : layers_(view.layers),
        names_(short_names(layers_)),
        column_(std::clamp(kUsualWidth / static_cast<double>(layers_.size()), kLeastColumn,
                           kMostColumn)),
        half_width_(std::min(column_ * 0.32, 14.0)) {
    // Layers that are equally far from the inputs run side by side, and so get lanes of their own.
    std::vector<size_t> depths;
    std::map<size_t, size_t> at_depth;
    double most = 0.01;
    for (const ModelLayer& layer : layers_) {
      size_t depth = 0;
      for (const size_t source : layer.after) depth = std::max(depth, depths[source] + 1);
      depths.push_back(depth);
      lanes_.push_back(at_depth[depth]++ % kMostLanes);
      most = std::max({most, layer.error, layer.predicted});
      letters_ = std::max(letters_, names_[lanes_.size() - 1].size());
      for (const LayerOperand& operand : layer.operands) {
        if (!operand.lost_at.empty())
          graph_top_ = std::max(graph_top_, 56 + length_of(operand.lost_at.size()));
      }
    }
    top_decade_ = std::min(static_cast<int>(std::ceil(std::log10(most))), 2);
    plot_top_ = graph_top_ + kLaneHeight * static_cast<double>(std::ranges::max(lanes_) + 1) + 18;
  }

  [[nodiscard]] std::string svg() const {
    std::string text = legend() + axis();
    for (size_t i = 0; i < layers_.size(); ++i) text += band(i) + edges(i);
    for (size_t i = 0; i < layers_.size(); ++i)
      text +=
          fmt::format("<g><title>{}</title>{}{}{}</g>\n", tooltip(i), node(i), marks(i), name(i));
    return fmt::format(R"(<svg role="img" width="{:.0f}" height="{:.0f}">{}</svg>)",
                       std::max(x(layers_.size()), 760.0), y_of(0) + 16 + length_of(letters_),
                       text);
  }

 private:
  static double length_of(size_t letters) { return kLetterWidth * static_cast<double>(letters); }
  [[nodiscard]] double x(size_t layer) const {
    return kLeftMargin + column_ * (static_cast<double>(layer) + 0.5);
  }
  [[nodiscard]] double lane_y(size_t layer) const {
    return graph_top_ + kHalfHeight + kLaneHeight * static_cast<double>(lanes_[layer]);
  }
  [[nodiscard]] double y_of(double error) const {
    const double decade =
        std::clamp<double>(std::log10(std::max(error, 1e-30)), kLeastDecade, top_decade_);
    return plot_top_ + kDecadeHeight * (top_decade_ - decade);
  }

  [[nodiscard]] std::string legend() const {
    std::set<std::string> formats;
    for (const ModelLayer& layer : layers_) {
      for (const LayerOperand& operand : layer.operands) formats.insert(operand.format);
    }
    std::string text;
    double left = kLeftMargin;
    const auto entry = [&](const std::string& shape, const std::string& words) {
      text +=
          fmt::format(R"x(<g transform="translate({:.0f} 4)">{}<text x="17" y="10">{}</text></g>)x",
                      left, shape, xml_text(words));
      left += 34 + length_of(words.size());
    };
    for (const std::string& format : formats)
      entry(fmt::format(R"(<rect class="{}" width="12" height="12"/>)", colour_of(format)), format);
    entry(R"(<rect class="float lost" width="12" height="12"/>)", "tag lost");
    entry(R"(<circle class="bar" cx="6" cy="6" r="4"/>)", "error");
    if (std::ranges::any_of(layers_, &ModelLayer::is_partial))
      entry(R"(<circle class="partial" cx="6" cy="6" r="4"/>)",
            "error without the stored weight's");
    entry(R"(<path class="predicted" d="M0 6h12"/>)", "predicted");
    return text;
  }

  [[nodiscard]] std::string axis() const {
    const auto caption = [](double y, const std::string& words) {
      return fmt::format(R"(<text class="faint" x="{}" y="{:.0f}" text-anchor="end">{}</text>)",
                         kLeftMargin - 6, y, words);
    };
    std::string text = caption(graph_top_ + 10, "weight") + caption(graph_top_ + 24, "activation");
    for (int decade = kLeastDecade; decade <= top_decade_; ++decade) {
      const double y = y_of(std::pow(10, decade));
      text += caption(y + 4, fmt::format("{}{:g}%", decade == kLeastDecade ? "&le; " : "",
                                         std::pow(10, decade + 2))) +
              fmt::format(R"(<path class="grid" d="M{} {:.0f}H{:.0f}"/>)", kLeftMargin, y,
                          x(layers_.size()) - column_ / 2);
    }
    return text;
  }

  [[nodiscard]] std::string band(size_t i) const {
    if (layers_[i].findings.empty()) return "";
    return fmt::format(R"(<rect class="band" x="{:.1f}" y="24" width="{:.1f}" height="{:.0f}"/>)",
                       x(i) - column_ / 2, column_, y_of(0) - 20);
  }

  [[nodiscard]] std::string edges(size_t i) const {
    return join(layers_[i].after, "", [&](size_t source) {
      const double from = x(source) + half_width_, to = x(i) - half_width_;
      return fmt::format(
          R"(<path class="edge" d="M{0:.1f} {1}C{2:.1f} {1} {2:.1f} {3} {4:.1f} {3}"/>)", from,
          lane_y(source), (from + to) / 2, lane_y(i), to);
    });
  }

  // The upper half is the weight, or the second activation.
  [[nodiscard]] std::string node(size_t i) const {
    std::vector<LayerOperand> operands = layers_[i].operands;
    std::ranges::reverse(operands);
    std::ranges::stable_partition(operands, [](const auto& one) { return one.role == "weight"; });
    const double height =
        2 * kHalfHeight / static_cast<double>(std::max<size_t>(operands.size(), 1));
    std::string text;
    for (double top = lane_y(i) - kHalfHeight; const LayerOperand& operand : operands) {
      const bool is_lost = !operand.lost_at.empty();
      text += fmt::format(
          R"(<rect class="{}{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" rx="{}"/>)",
          colour_of(operand.format), is_lost ? " lost" : "", x(i) - half_width_, top,
          2 * half_width_, height - 1, operand.role == "weight" ? 0 : 5);
      if (is_lost) {
        text += fmt::format(
            R"x(<path class="edge marked" d="M{0:.1f} {1:.0f}V{2:.0f}"/><text class="red" transform="translate({3:.1f} {4:.0f}) rotate(-90)">{5}</text>)x",
            x(i), top, graph_top_ - 14, x(i) + 4, graph_top_ - 18, xml_text(operand.lost_at));
      }
      top += height;
    }
    return text;
  }

  [[nodiscard]] std::string marks(size_t i) const {
    const ModelLayer& layer = layers_[i];
    if (layer.predicted <= 0) return "";
    return fmt::format(
        R"(<path class="predicted" d="M{:.1f} {:.1f}h{:.1f}"/><circle class="{}" cx="{:.1f}" cy="{:.1f}" r="3.5"/>)",
        x(i) - half_width_ - 1, y_of(layer.predicted), 2 * half_width_ + 2,
        !layer.findings.empty() ? "wrong"
        : layer.is_partial      ? "partial"
                                : "bar",
        x(i), y_of(layer.error));
  }

  [[nodiscard]] std::string name(size_t i) const {
    return fmt::format(
        R"x(<text class="{}" text-anchor="end" transform="translate({:.1f} {:.0f}) rotate(-90)">{}</text>)x",
        layers_[i].findings.empty() ? "faint" : "red", x(i) + 4, y_of(0) + 10, xml_text(names_[i]));
  }

  [[nodiscard]] std::string tooltip(size_t i) const {
    const ModelLayer& layer = layers_[i];
    std::string text = fmt::format("{} ({})", layer.name, layer.op);
    for (const LayerOperand& operand : layer.operands)
      text += fmt::format("\n{} {}: {}", operand.role, operand.name, describe_format(operand));
    for (const std::string& signature : layer.findings) text += '\n' + signature;
    return xml_text(text);
  }

  const std::vector<ModelLayer>& layers_;
  std::vector<std::string> names_;
  double column_, half_width_;
  std::vector<size_t> lanes_;
  size_t letters_ = 0;
  double graph_top_ = 34, plot_top_ = 0;
  int top_decade_ = 0;
};

}  // namespace

std::string draw_model(const ModelView& view) {
  if (view.layers.empty()) return "";
  return fmt::format(
      R"(<figure class="model"><div class="wide">{}</div><figcaption>The model {}, with a column for )"
      "each product. A square half is a weight, and a round one an activation. Below is each "
      "layer's "
      "error on the example inputs, beside what its step sizes predict.</figcaption></figure>\n",
      ModelFigure(view).svg(), xml_text(view.title));
}

std::string html_layers(const ModelSummary& model) {
  std::string text;
  for (const ModelView& view : model.views) {
    const bool is_first = &view == model.views.data();
    const Table table = layer_table(view);
    const auto row = [](const std::vector<std::string>& cells, const char* tag) {
      return join(cells, "", [&](const std::string& cell) {
        return fmt::format("<{0}>{1}</{0}>", tag, xml_text(cell));
      });
    };
    text += fmt::format(
        R"(<details{}><summary>The layers {}</summary>{}<div class="wide"><table class="matrix layers"><tr>{}</tr>)",
        is_first ? " open" : "", xml_text(view.title), is_first ? "" : draw_model(view),
        row(table.head, "th"));
    for (size_t i = 0; i < table.rows.size(); ++i) {
      text +=
          fmt::format("<tr class=\"{}\">{}</tr>\n", view.layers[i].findings.empty() ? "" : "broken",
                      row(table.rows[i], "td"));
    }
    text += "</table></div></details>\n";
  }
  return text;
}

}  // namespace kerncheck

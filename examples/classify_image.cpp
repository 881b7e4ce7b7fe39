// An image file in, labels out: the five likeliest classes, by a ResNet.
//
//   build/bin/classify_image "$(tools/fetch-model resnet-50)" photo.jpg
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <numeric>

#include <fmt/format.h>
#include <stb_image.h>

#include "sinter/codegen/compile.hpp"
#include "sinter/graph/ops.hpp"
#include "sinter/modules/zoo/zoo.hpp"

using namespace sinter;

namespace {

constexpr int colours = 3;
constexpr std::int64_t most_labels = 5;

// u8 [height, width, colours]
Tensor read_image(const char* path) {
  int width = 0, height = 0, stored_colours = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load(path, &width, &height, &stored_colours, colours), stbi_image_free);
  if (!pixels)
    throw std::runtime_error(fmt::format("cannot read the image {}: {}", path, stbi_failure_reason()));
  if (width == 0 || height == 0) throw std::runtime_error(fmt::format("the image {} has no pixels", path));
  return Tensor(TensorView{DType::u8, Extents{height, width, colours}, pixels.get()});
}

// The Catmull-Rom kernel, which Pillow calls bicubic.
double cubic(double distance) {
  const double x = std::abs(distance);
  if (x >= 2) return 0;
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : ((2.5 - 0.5 * x) * x - 4) * x + 2;
}

// The matrix [kept, length] that resizes a line of pixels to `resized` and keeps the middle of that.
Tensor resampling(std::int64_t length, std::int64_t resized, std::int64_t kept) {
  const double step = static_cast<double>(length) / static_cast<double>(resized);
  const double spread = std::max(step, 1.0);  // shrinking must also blur
  const std::int64_t first = (resized - kept) / 2;
  Tensor matrix(DType::f32, {kept, length});
  for (std::int64_t i = 0; i < kept; ++i) {
    const std::span<float> row = matrix.mutable_data().subspan(i * length, length);
    const double centre = (static_cast<double>(first + i) + 0.5) * step - 0.5;
    for (std::int64_t j = 0; j < length; ++j)
      row[j] = static_cast<float>(cubic((static_cast<double>(j) - centre) / spread));
    const float total = std::accumulate(row.begin(), row.end(), 0.0F);
    for (float& weight : row) weight /= total;
  }
  return matrix;
}

// Resizes, crops and normalises, as the folder's preprocessor_config.json says.
Tensor prepare(const Tensor& image, const zoo::Config& settings) {
  constexpr std::int64_t bicubic = 3;
  constexpr std::int64_t uncropped_from = 384;
  constexpr std::int64_t largest_side = 4096;
  const bool is_old = !settings.has("image_processor_type");
  settings.choice(is_old ? "feature_extractor_type" : "image_processor_type",
                  {"ConvNextFeatureExtractor", "ConvNextImageProcessor", "ConvNextImageProcessorFast"});
  for (const char* step : {"do_resize", "do_rescale", "do_normalize"}) settings.expect(step, true);
  if (settings.size("resample", bicubic) != bicubic)
    settings.refuse("resample", "this example has only 3, bicubic");
  const std::int64_t side = is_old ? settings.size("size", {}, largest_side)
                                   : settings.section("size").size("shortest_edge", {}, largest_side);
  const double crop = settings.number("crop_pct", 0.875);
  if (crop < 0.01 || crop > 1) settings.reject("crop_pct", "from 0.01 to 1");

  Graph cx;
  const auto along = [&](int axis) {
    const std::int64_t length = image.extents()[axis];
    const std::int64_t shortest = std::min(image.extents()[0], image.extents()[1]);
    const std::int64_t cropped =
        static_cast<std::int64_t>(static_cast<double>(side) / crop) * length / shortest;
    return cx.constant(resampling(length, side < uncropped_from ? cropped : side, side));
  };
  const auto by_colour = [&](const char* key) {
    const std::vector<double> values = settings.numbers(key);
    if (values.size() != colours) settings.reject(key, "three numbers");
    return cx.constant(Tensor::of({1, colours, 1, 1}, values).cast(DType::f32));
  };
  const GraphTensor pixels = cx.input("image", image.type().shape, DType::u8);
  const GraphTensor planes = permute(cast(pixels, DType::f32), {2, 0, 1});
  // Pillow resizes one axis at a time, and goes back to bytes after each.
  const GraphTensor narrowed = round(clip(matmul(planes, transpose(along(1))), 0, 255));
  const GraphTensor resized = round(clip(matmul(along(0), narrowed), 0, 255));
  const GraphTensor scaled = resized * settings.number("rescale_factor", 1.0 / 255);
  ((scaled - by_colour("image_mean")) / by_colour("image_std")).retrieve();
  return compile(cx).make_context().run({{"image", image}}).front();
}

// From pixel values to the likeliest classes' probabilities and numbers.
Graph classifier_graph(const std::filesystem::path& folder) {
  const Graph resnet = zoo::load(folder, {.architecture = "ResNetForImageClassification"});
  const GraphTensor logits = resnet.find("logits");
  const TopK best = top_k(softmax(logits), min(logits.dim(-1), most_labels));
  return resnet.extract({best.values, best.indices});
}

void classify(const std::filesystem::path& folder, const char* path) {
  const Tensor pixels = prepare(read_image(path), zoo::Config(folder / "preprocessor_config.json"));
  const std::vector<Tensor> best =
      compile(classifier_graph(folder)).make_context().run({{"pixel_values", pixels}});
  const zoo::Config labels = zoo::Config(folder / "config.json").section("id2label");
  for (std::int64_t i = 0; i < best[0].size(); ++i) {
    const std::string number = std::to_string(best[1].as_integer(i));
    fmt::print("{:5.1f}%  {}\n", 100 * best[0].as_double(i), labels.text(number, "class " + number));
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fputs("usage: classify_image FOLDER IMAGE\n", stderr);
    return 2;
  }
  try {
    classify(argv[1], argv[2]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "classify_image: %s\n", error.what());
    return 1;
  }
}

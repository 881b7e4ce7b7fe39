// Folders as people have them, folders that must be refused, and a family of a user's own.
#include "sinter/modules/nn/nn.hpp"
#include "sinter/modules/weights/safetensors.hpp"
#include "sinter/tests/zoo/cases.hpp"

namespace sinter::test {
namespace {

namespace fs = std::filesystem;

// A tiny case, to be changed and then loaded.
struct Model {
  explicit Model(const std::string& name) : record(tiny_cases().section(name)) {}

  // Of two values for one key, JSON's last counts.
  Model& set(const std::string& members) {
    config.insert(config.size() - 1, ", " + members);
    return *this;
  }
  void rename(const std::function<std::string(const std::string&)>& new_name) {
    for (const auto& [key, tensor] : std::exchange(weights, {})) weights.emplace(new_name(key), tensor);
  }
  Graph load(const zoo::LoadOptions& options = {}) const {
    folder.write("config.json", config);
    if (!weights.empty()) safetensors::save(folder.path() / "model.safetensors", weights);
    return zoo::load(folder.path(), options);
  }
  void check() const {
    Graph graph = load();
    check_outputs(graph, record, 2e-5);
  }
  void fails(ErrorCode code, const std::vector<std::string>& phrases,
             const zoo::LoadOptions& options = {}) const {
    check_error(code, phrases, [&] { load(options); });
  }

  zoo::Config record;
  std::string config = record.text("config");
  NamedTensors weights = formula_weights(record);
  ScratchFolder folder;
};

TEST_CASE("weights in f16 or bf16") {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    Model model("llama");
    for (auto& [key, tensor] : model.weights) tensor = tensor.cast(dtype);
    model.check();
  }
}

TEST_CASE("shards behind symbolic links") {
  Model model("gpt2");
  const ScratchFolder blobs;
  safetensors::save(blobs.path() / "model.safetensors.index.json", std::exchange(model.weights, {}),
                    {.shard_bytes = 4000});
  blobs.write("config.json", "");
  int files = 0;
  for (const fs::directory_entry& file : fs::directory_iterator(blobs.path())) {
    fs::create_symlink(file.path(), model.folder.path() / file.path().filename());
    ++files;
  }
  CHECK(files > 4);
  model.check();
}

TEST_CASE("keys with or without the family's prefix") {
  Model bert("bert");
  bert.rename([](const std::string& key) { return "bert." + key; });
  bert.check();
  Model gpt2("gpt2");
  gpt2.rename([](const std::string& key) { return key.substr(key.find('.') + 1); });
  gpt2.check();
  gpt2.weights["transformer.wte.weight"] = gpt2.weights.at("wte.weight");
  gpt2.fails(ErrorCode::invalid_file, {"both \"transformer.wte.weight\" and \"wte.weight\""});
}

TEST_CASE("gamma and beta, and buffers that old files keep") {
  Model bert("bert_words");
  bert.rename([](const std::string& key) {
    const std::string stem = key.substr(0, key.rfind('.'));
    return stem.ends_with("LayerNorm") ? stem + (key.ends_with("weight") ? ".gamma" : ".beta") : key;
  });
  REQUIRE(bert.weights.contains("bert.embeddings.LayerNorm.gamma"));
  bert.weights["bert.embeddings.position_ids"] = Tensor(DType::i64, {1, 9});
  bert.check();
  Model gpt2("gpt2");
  gpt2.weights["transformer.h.0.attn.bias"] = Tensor(DType::boolean, {1, 1, 9, 9});
  gpt2.check();
}

TEST_CASE("a tied embedding under either name or both") {
  Model model("llama");
  const Tensor table = model.weights.at("model.embed_tokens.weight");
  model.weights["lm_head.weight"] = table;
  model.check();
  model.weights.erase("model.embed_tokens.weight");
  model.check();
  model.weights["model.embed_tokens.weight"] = Tensor(DType::f32, table.extents());
  model.fails(ErrorCode::invalid_file, {"lm_head.weight", "tied"});
}

TEST_CASE("an encoder out of a model with a head") {
  Graph graph = Model("bert_words").load({.architecture = "BertModel"});
  const NamedTensors outputs = execute(graph, inputs_of(tiny_cases().section("bert_words")));
  REQUIRE(outputs.size() == 1);
  CHECK(outputs.at("last_hidden_state").extents() == Extents{2, 7, 12});
}

TEST_CASE("weights that do not fit are named") {
  Model missing("llama");
  missing.weights.erase("model.norm.weight");
  missing.weights.erase("model.layers.1.mlp.up_proj.weight");
  missing.fails(ErrorCode::invalid_file, {"missing", "\"norm.weight\"", "layers.1.mlp.up_proj.weight"});
  Model("llama")
      .set(R"("tie_word_embeddings": false)")
      .fails(ErrorCode::invalid_file, {"missing: \"lm_head.weight\""});
  Model("gpt2")
      .set(R"("n_layer": 1)")
      .fails(ErrorCode::invalid_file, {"unexpected", "transformer.h.1.ln_1.bias"});
  Model("gpt2")
      .set(R"("vocab_size": 24)")
      .fails(ErrorCode::invalid_file, {"transformer.wte.weight", "f32[23,12]", "f32[24,12]"});
}

TEST_CASE("a setting that is not implemented is refused") {
  const std::vector<std::array<std::string, 3>> settings = {
      {"bert", R"("model_type": "t5")", "bert, gpt2, llama, resnet"},
      {"bert", R"("architectures": ["BertForMultipleChoice"])", "BertForMultipleChoice"},
      {"bert", R"("position_embedding_type": "relative_key")", "position_embedding_type is \"relative_key\""},
      {"bert", R"("is_decoder": true)", "is_decoder"},
      {"bert", R"("hidden_act": "mish")", "hidden_act is \"mish\""},
      {"bert", R"("pruned_heads": {"0": [1]})", "pruned_heads"},
      {"bert_words", R"("tie_word_embeddings": false)", "tie_word_embeddings"},
      {"gpt2", R"("add_cross_attention": true)", "add_cross_attention"},
      {"gpt2", R"("activation_function": "quick_gelu")", "activation_function"},
      {"llama", R"("rope_scaling": {"type": "dynamic", "factor": 2})", "rope_scaling.type is \"dynamic\""},
      {"llama", R"("rope_parameters": {"rope_type": "yarn"})", "rope_parameters.rope_type is \"yarn\""},
      {"llama", R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {"llama", R"("rope_interleaved": true)", "rope_interleaved"},
      {"llama", R"("is_causal": false)", "is_causal"},
      {"llama", R"("quantization_config": {"bits": 4})", "quantization_config"},
      {"resnet", R"("layer_type": "preactivation")", "layer_type"},
  };
  for (const auto& [name, setting, phrase] : settings)
    Model(name).set(setting).fails(ErrorCode::unsupported, {phrase, "config.json"});
}

TEST_CASE("a bad config is refused with its key") {
  const std::vector<std::array<std::string, 3>> settings = {
      {"bert", R"("model_type": null)", "model_type is missing"},
      {"bert", R"("hidden_size": "12")", "hidden_size is \"12\""},
      {"bert", R"("hidden_size": 12.5)", "hidden_size is 12.5"},
      {"bert", R"("num_attention_heads": 0)", "num_attention_heads is 0"},
      {"bert", R"("num_attention_heads": 5)", "a divisor of 12"},
      {"bert", R"("num_hidden_layers": 1000000000)", "num_hidden_layers"},
      {"bert", R"("vocab_size": 18446744073709551615)", "vocab_size"},
      {"bert", R"("layer_norm_eps": -1)", "layer_norm_eps"},
      {"bert", R"("layer_norm_eps": 1e999)", "too large"},
      {"bert", R"("unfinished)", "not valid JSON"},
      {"llama", R"("head_dim": 5)", "head_dim"},
      {"llama", R"("rope_scaling": {"type": "linear"})", "rope_scaling.factor is missing"},
      {"llama", R"("rope_scaling": 2)", "an object"},
      {"resnet", R"("depths": [1])", "depths is [1]"},
      {"resnet", R"("hidden_sizes": [])", "hidden_sizes"},
  };
  for (const auto& [name, setting, phrase] : settings)
    Model(name).set(setting).fails(ErrorCode::invalid_file, {phrase, "config.json"});
}

TEST_CASE("a folder without real weights") {
  Model model("bert");
  check_error(ErrorCode::io, {"config.json"}, [&] { zoo::load(model.folder.path()); });
  model.weights.clear();
  model.fails(ErrorCode::io, {"model.safetensors"});
  model.folder.write("pytorch_model.bin", "PK");
  model.fails(ErrorCode::unsupported, {"pickle", "save_pretrained"});
  model.folder.write("model.safetensors", "version https://git-lfs.github.com/spec/v1\n");
  model.fails(ErrorCode::invalid_file, {"model.safetensors", "Git LFS pointer"});
}

TEST_CASE("options that do not fit the model") {
  Model("bert").fails(ErrorCode::invalid_argument, {"no KV cache"}, {.cache_capacity = 4});
  Model("gpt2").fails(ErrorCode::invalid_argument, {"10 tokens", "1 to 9"}, {.cache_capacity = 10});
  Model("gpt2").fails(ErrorCode::invalid_argument, {"BertModel", "GPT2LMHeadModel"},
                      {.architecture = "BertModel"});
}

TEST_CASE("a sequence past the model's positions fails the run") {
  Graph graph = Model("gpt2").load();
  check_error(ErrorCode::shape_mismatch, {"seq", "9"},
              [&] { execute(graph, {{"input_ids", Tensor(DType::i64, {1, 10})}}); });
}

TEST_CASE("a user's own family") {
  zoo::LoadOptions options;
  options.registry["affine"] = {.build =
                                    [](Graph& graph, const zoo::Blueprint& blueprint) {
                                      const std::int64_t width = blueprint.config.size("width");
                                      const nn::Linear layer(graph, width, 1);
                                      layer(graph.input("x", {width})).retrieve("y");
                                      return layer.state_dict();
                                    },
                                .prefix = "affine."};
  Model model("bert");
  model.config = R"({"model_type": "affine", "width": 2})";
  model.weights = {{"affine.weight", floats({1, 2}, {3, 4})}, {"bias", floats({1}, {5})}};
  Graph graph = model.load(options);
  check_close(execute(graph, {{"x", floats({2}, {10, 100})}}).at("y"), floats({1}, {435}));
  model.fails(ErrorCode::unsupported, {"affine"});
}

TEST_CASE("layers draw their initial values again after a load, even a failed one") {
  Model("bert").set(R"("is_decoder": true)").fails(ErrorCode::unsupported, {"is_decoder"});
  Graph graph;
  CHECK(nn::Linear(graph, 1, 1).weight().data().front() != 0);
}

}  // namespace
}  // namespace sinter::test

#include "sinter/codegen/inspect/diagnose/rates.hpp"

#include <nlohmann/json.hpp>

#include "sinter/codegen/inspect/diagnose.hpp"
#include "sinter/codegen/inspect/views/table.hpp"
#include "sinter/codegen/inspect/views/words.hpp"
#include "sinter/graph/types/format.hpp"

namespace sinter {
namespace {

using diagnose::KernelRates;
using Json = nlohmann::ordered_json;

const Inspection::Profile& profile_of(const Inspection& inspection) {
  if (!inspection.profile || inspection.profile->kernel_ms.size() != inspection.kernels.size())
    fail(ErrorCode::invalid_argument, "this inspection has no time for each kernel. Get one from `profile`");
  return *inspection.profile;
}

std::optional<double> share(double part, double whole) {
  return whole > 0 ? std::optional(part / whole) : std::nullopt;
}

KernelRates rates_of(double flops, double bytes, double ms, const Inspection::Profile& profile) {
  const double gflops = share(flops / 1e6, ms).value_or(0);
  const double gbs = share(bytes / 1e6, ms).value_or(0);
  return {ms, gflops, gbs, share(gflops, profile.peak_gflops), share(gbs, profile.peak_gbs)};
}

KernelRates total_rates(const Inspection& inspection) {
  const Inspection::Profile& profile = profile_of(inspection);
  double flops = 0;
  double bytes = 0;
  double ms = 0;
  for (std::size_t i = 0; i < inspection.kernels.size(); ++i) {
    flops += inspection.kernels[i].flops;
    bytes += inspection.kernels[i].bytes;
    ms += profile.kernel_ms[i];
  }
  return rates_of(flops, bytes, ms, profile);
}

std::string percent(std::optional<double> part, int decimals = 0) {
  return part ? fmt::format("{:.{}f}%", 100 * *part, decimals) : "-";
}

std::vector<std::string> figures(std::string title, const KernelRates& rates, double all_ms) {
  return {std::move(title),
          fmt::format("{:.4f}", rates.ms),
          percent(share(rates.ms, all_ms), 1),
          fmt::format("{:.1f}", rates.gflops),
          percent(rates.flops_share),
          fmt::format("{:.1f}", rates.gbs),
          percent(rates.bandwidth_share)};
}

// The format's times are in microseconds.
Json slice(const Inspection::Kernel& kernel, std::size_t number, double start_ms, const KernelRates& rates) {
  Json details = {{"kernel", number},      {"origins", kernel.origins}, {"flops", kernel.flops},
                  {"bytes", kernel.bytes}, {"gflops", rates.gflops},    {"gbs", rates.gbs}};
  if (rates.flops_share) details["flops_share"] = *rates.flops_share;
  if (rates.bandwidth_share) details["bandwidth_share"] = *rates.bandwidth_share;
  return {{"name", kernel.name},
          {"cat", kernel.family},
          {"ph", "X"},
          {"pid", 1},
          {"tid", 1},
          {"ts", start_ms * 1e3},
          {"dur", rates.ms * 1e3},
          {"args", std::move(details)}};
}

}  // namespace

std::vector<KernelRates> diagnose::kernel_rates(const Inspection& inspection) {
  const Inspection::Profile& profile = profile_of(inspection);
  std::vector<KernelRates> rates;
  rates.reserve(inspection.kernels.size());
  for (const Inspection::Kernel& kernel : inspection.kernels)
    rates.push_back(rates_of(kernel.flops, kernel.bytes, profile.kernel_ms[rates.size()], profile));
  return rates;
}

std::string profile_table(const Inspection& inspection) {
  const std::vector<KernelRates> rates = diagnose::kernel_rates(inspection);
  const KernelRates total = total_rates(inspection);
  Table table = {{"kernel", "ms", "share", "GFLOP/s", "of peak", "GB/s", "of peak", "loops", "from"}};
  for (std::size_t i = 0; i < rates.size(); ++i) {
    const Inspection::Kernel& kernel = inspection.kernels[i];
    std::vector<std::string>& row = table.emplace_back(figures(std::to_string(i), rates[i], total.ms));
    row.push_back(kernel.name);
    row.push_back(kernel.origins.empty() ? "" : kernel.origins.front());
  }
  table.push_back(figures("all", total, total.ms));
  std::string text = format_table(std::move(table), ">>>>>>><<");
  if (const Inspection::Profile& profile = *inspection.profile; profile.peak_gflops > 0) {
    text +=
        fmt::format("\nThe peaks, measured for {}: {:.1f} GFLOP/s in f32, and {:.1f} GB/s for a copy\n",
                    inspection::counted(profile.threads, "thread"), profile.peak_gflops, profile.peak_gbs);
  }
  return text;
}

std::string to_chrome_trace(const Inspection& inspection) {
  const auto title = [](const char* kind, const std::string& name) {
    return Json{{"name", kind}, {"ph", "M"}, {"pid", 1}, {"tid", 1}, {"args", {{"name", name}}}};
  };
  Json events = Json::array({title("process_name", inspection.name.empty() ? "sinter" : inspection.name),
                             title("thread_name", inspection.target)});
  const std::vector<KernelRates> all = diagnose::kernel_rates(inspection);
  // A viewer rounds to nanoseconds, and would nest a slice in the one before it if they then overlapped.
  constexpr double gap_ms = 2e-6;
  double start_ms = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    events.push_back(slice(inspection.kernels[i], i, start_ms, all[i]));
    start_ms += all[i].ms + gap_ms;
  }
  const Json trace = {{"traceEvents", std::move(events)}, {"displayTimeUnit", "ns"}};
  return trace.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + '\n';
}

}  // namespace sinter

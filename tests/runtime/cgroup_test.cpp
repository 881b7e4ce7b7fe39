#include "sinter/runtime/cgroup.hpp"

#include <fstream>
#include <map>
#include <string>

#include <doctest/doctest.h>
#include <sched.h>
#include <unistd.h>

#include "sinter/runtime/thread_pool.hpp"

using namespace sinter;

namespace {

constexpr double none = -1;

// The quota in a file system of just these files.
double quota_given(const std::map<std::string, std::string>& files) {
  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / ("sinter-cgroup-" + std::to_string(getpid()));
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const double quota = cpu_quota(root).value_or(none);
  std::filesystem::remove_all(root);
  return quota;
}

double version_2(const std::string& parent, const std::string& own) {
  return quota_given({{"proc/self/cgroup", "0::/pods/a:b"},
                      {"proc/self/mountinfo",
                       "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                       "30 21 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw"},
                      {"sys/fs/cgroup/pods/cpu.max", parent},
                      {"sys/fs/cgroup/pods/a:b/cpu.max", own},
                      {"sys/fs/cgroup/pods/other/cpu.max", "1000 100000"}});
}

// As in a container, whose own group is the root of the mount.
double version_1(const std::string& quota, const std::string& group = "/docker/abc") {
  return quota_given({{"proc/self/cgroup", "5:cpuset:/elsewhere\n4:cpu,cpuacct:" + group + "\n0::/"},
                      {"proc/self/mountinfo",
                       "40 30 0:35 / /sets rw - cgroup cgroup rw,cpuset\n"
                       "41 30 0:36 /docker/abc /my\\040groups rw - cgroup cgroup rw,cpu,cpuacct\n"
                       "42 30 0:37 / /unified rw - cgroup2 cgroup2 rw"},
                      {"my groups/cpu.cfs_quota_us", quota},
                      {"my groups/cpu.cfs_period_us", "50000"}});
}

}  // namespace

TEST_CASE("the quota is the least of a version 2 group and those above it") {
  CHECK(version_2("max 100000", "250000 100000") == 2.5);
  CHECK(version_2("50000 100000", "250000 100000") == 0.5);
  CHECK(version_2("400000 100000", "max 100000") == 4);
  CHECK(version_2("max 100000", "max 100000") == none);
  CHECK(quota_given({{"proc/self/cgroup", "0::/"},
                     {"proc/self/mountinfo", "30 21 0:26 / /sys/fs/cgroup ro - cgroup2 cgroup rw"},
                     {"sys/fs/cgroup/cpu.max", "300000 100000"}}) == 3);
}

TEST_CASE("a version 1 quota is found through the mount of the cpu controller") {
  CHECK(version_1("150000") == 3);
  CHECK(version_1("-1") == none);
  CHECK(version_1("150000", "/docker/abcdef") == none);
}

TEST_CASE("files that are absent or garbled give no quota") {
  CHECK(quota_given({}) == none);
  CHECK(quota_given({{"proc/self/cgroup", "nonsense"}, {"proc/self/mountinfo", "a b\n\n"}}) == none);
  for (const char* text : {"", "5", "5 0", "x y", "1 2 3", "99999999999999999999999 1"})
    CHECK(version_2("", text) == none);
}

TEST_CASE("the default thread count follows the affinity") {
  cpu_set_t before;
  REQUIRE(sched_getaffinity(0, sizeof before, &before) == 0);
  CHECK(available_threads() <= CPU_COUNT(&before));
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
  CHECK(available_threads() == 1);
  REQUIRE(sched_setaffinity(0, sizeof before, &before) == 0);
}

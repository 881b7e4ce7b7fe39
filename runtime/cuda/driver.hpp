// The part of the CUDA driver API that Sinter calls, declared here so that no toolkit is needed to build.
// Where the toolkit is at hand, tests/runtime checks each value and function type against its headers.
#pragma once

#include <cstddef>
#include <string>

namespace sinter::cuda {

// The results that Sinter tells apart. The driver has many more.
enum class Result {
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  stub_library = 34,
  no_device = 100,
  invalid_image = 200,
  no_binary_for_gpu = 209,
  invalid_ptx = 218,
  jit_compiler_not_found = 221,
  unsupported_ptx_version = 222,
  invalid_handle = 400,
};

enum class DeviceAttribute { capability_major = 75, capability_minor = 76 };

// An int. Asking it of an address that the driver does not know gives `invalid_value`.
enum class PointerAttribute { device_ordinal = 9 };

using DeviceHandle = int;
using DeviceAddress = unsigned long long;
using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;  // null is the legacy default stream
using EventHandle = struct OpaqueEvent*;
using GraphHandle = struct OpaqueGraph*;
using GraphNodeHandle = struct OpaqueGraphNode*;
using GraphExecHandle = struct OpaqueGraphExec*;

// One launch. The driver copies the parameters' values before it returns.
struct KernelNode {
  FunctionHandle function = nullptr;
  unsigned grid_x = 1, grid_y = 1, grid_z = 1;
  unsigned block_x = 1, block_y = 1, block_z = 1;
  unsigned shared_bytes = 0;
  void** parameters = nullptr;  // the address of each value
  void** extra = nullptr;
};

// X(member, exported symbol, parameter types). Each returns a Result, and drivers export all of them from
// CUDA 11.4 on. cuGraphAddKernelNode and cuEventElapsedTime are the first versions of those functions, since
// their successors need later drivers.
//
// Graphs are built node by node, not captured from a stream: while any stream captures, another thread's
// wait for the whole device fails.
#define SINTER_CUDA_DRIVER_FUNCTIONS(X)                                                                \
  X(init, cuInit, unsigned)                                                                            \
  X(get_version, cuDriverGetVersion, int*)                                                             \
  X(get_error_name, cuGetErrorName, Result, const char**)                                              \
  X(get_error_string, cuGetErrorString, Result, const char**)                                          \
  X(get_device_count, cuDeviceGetCount, int*)                                                          \
  X(get_device, cuDeviceGet, DeviceHandle*, int)                                                       \
  X(get_device_name, cuDeviceGetName, char*, int, DeviceHandle)                                        \
  X(get_device_attribute, cuDeviceGetAttribute, int*, DeviceAttribute, DeviceHandle)                   \
  X(retain_primary_context, cuDevicePrimaryCtxRetain, ContextHandle*, DeviceHandle)                    \
  X(release_primary_context, cuDevicePrimaryCtxRelease_v2, DeviceHandle)                               \
  X(push_context, cuCtxPushCurrent_v2, ContextHandle)                                                  \
  X(pop_context, cuCtxPopCurrent_v2, ContextHandle*)                                                   \
  X(load_module, cuModuleLoadData, ModuleHandle*, const void*)                                         \
  X(unload_module, cuModuleUnload, ModuleHandle)                                                       \
  X(get_function, cuModuleGetFunction, FunctionHandle*, ModuleHandle, const char*)                     \
  X(allocate, cuMemAlloc_v2, DeviceAddress*, std::size_t)                                              \
  X(free, cuMemFree_v2, DeviceAddress)                                                                 \
  X(get_pointer_attribute, cuPointerGetAttribute, void*, PointerAttribute, DeviceAddress)              \
  X(copy_to_device, cuMemcpyHtoDAsync_v2, DeviceAddress, const void*, std::size_t, StreamHandle)       \
  X(copy_to_host, cuMemcpyDtoHAsync_v2, void*, DeviceAddress, std::size_t, StreamHandle)               \
  X(copy_on_device, cuMemcpyDtoDAsync_v2, DeviceAddress, DeviceAddress, std::size_t, StreamHandle)     \
  X(set_bytes, cuMemsetD8Async, DeviceAddress, unsigned char, std::size_t, StreamHandle)               \
  X(create_stream, cuStreamCreate, StreamHandle*, unsigned)                                            \
  X(destroy_stream, cuStreamDestroy_v2, StreamHandle)                                                  \
  X(synchronize_stream, cuStreamSynchronize, StreamHandle)                                             \
  X(launch_kernel, cuLaunchKernel, FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned,   \
    unsigned, unsigned, StreamHandle, void**, void**)                                                  \
  X(create_graph, cuGraphCreate, GraphHandle*, unsigned)                                               \
  X(destroy_graph, cuGraphDestroy, GraphHandle)                                                        \
  X(add_kernel_node, cuGraphAddKernelNode, GraphNodeHandle*, GraphHandle, const GraphNodeHandle*,      \
    std::size_t, const KernelNode*)                                                                    \
  X(instantiate_graph, cuGraphInstantiateWithFlags, GraphExecHandle*, GraphHandle, unsigned long long) \
  X(destroy_graph_exec, cuGraphExecDestroy, GraphExecHandle)                                           \
  X(launch_graph, cuGraphLaunch, GraphExecHandle, StreamHandle)                                        \
  X(create_event, cuEventCreate, EventHandle*, unsigned)                                               \
  X(destroy_event, cuEventDestroy_v2, EventHandle)                                                     \
  X(record_event, cuEventRecord, EventHandle, StreamHandle)                                            \
  X(wait_for_event, cuStreamWaitEvent, StreamHandle, EventHandle, unsigned)                            \
  X(synchronize_event, cuEventSynchronize, EventHandle)                                                \
  X(get_elapsed_time, cuEventElapsedTime, float*, EventHandle, EventHandle)

struct Driver {
#define SINTER_DECLARE(member, symbol, ...) Result (*member)(__VA_ARGS__) = nullptr;
  SINTER_CUDA_DRIVER_FUNCTIONS(SINTER_DECLARE)
#undef SINTER_DECLARE

  // "CUDA_ERROR_NO_DEVICE (no CUDA-capable device is detected)"
  std::string describe(Result result) const;
  // Throws unless it is a success. `action` completes "CUDA cannot ...".
  void check(Result result, const char* action) const;
};

// From libcuda.so.1, or the library that the environment variable SINTER_CUDA_DRIVER names, and initialised.
// Throws `unsupported` where there is no driver or no device.
Driver load_driver();

}  // namespace sinter::cuda

// The functions that the simulator exports in place of libcuda, libnvrtc and libcublas. Each does what its
// header says, and where those leave a choice, what is hardest on the caller. A flag or attribute that is not
// modelled fails.
#pragma once

#include <cstddef>

#include "sinter/tests/simulator/control.hpp"
#include "sinter/tests/simulator/status.hpp"

namespace sinter::simulator {

struct Context;
struct Module;
struct Function;
struct Stream;
struct Event;
struct Graph;
struct GraphNode;
struct GraphExec;
struct Program;
struct Blas;

using Address = unsigned long long;

// CUDA_KERNEL_NODE_PARAMS_v1
struct Launch {
  Function* function = nullptr;
  unsigned grid_x = 1, grid_y = 1, grid_z = 1;
  unsigned block_x = 1, block_y = 1, block_z = 1;
  unsigned shared_bytes = 0;
  void** parameters = nullptr;
  void** extra = nullptr;
};

enum class NvrtcStatus { success = 0, invalid_program = 4, invalid_option = 5, compilation = 6 };

#pragma GCC visibility push(default)
extern "C" {

Control* sinter_simulator_control();

Status cuInit(unsigned flags);
Status cuDriverGetVersion(int* version);
Status cuGetErrorName(Status status, const char** name);
Status cuGetErrorString(Status status, const char** text);
Status cuDeviceGetCount(int* count);
Status cuDeviceGet(int* device, int ordinal);
Status cuDeviceGetName(char* name, int capacity, int device);
Status cuDeviceGetAttribute(int* value, int attribute, int device);
Status cuDevicePrimaryCtxRetain(Context** context, int device);
Status cuDevicePrimaryCtxRelease_v2(int device);
Status cuCtxPushCurrent_v2(Context* context);
Status cuCtxPopCurrent_v2(Context** context);
Status cuCtxGetCurrent(Context** context);
Status cuCtxSynchronize();

Status cuMemAlloc_v2(Address* address, std::size_t size);
Status cuMemFree_v2(Address address);
Status cuPointerGetAttribute(void* value, int attribute, Address address);
Status cuMemcpyHtoDAsync_v2(Address to, const void* from, std::size_t size, Stream* stream);
Status cuMemcpyDtoHAsync_v2(void* to, Address from, std::size_t size, Stream* stream);
Status cuMemcpyDtoDAsync_v2(Address to, Address from, std::size_t size, Stream* stream);
Status cuMemsetD8Async(Address to, unsigned char value, std::size_t size, Stream* stream);

Status cuStreamCreate(Stream** stream, unsigned flags);
Status cuStreamDestroy_v2(Stream* stream);
Status cuStreamSynchronize(Stream* stream);
Status cuStreamWaitEvent(Stream* stream, Event* event, unsigned flags);
Status cuEventCreate(Event** event, unsigned flags);
Status cuEventDestroy_v2(Event* event);
Status cuEventRecord(Event* event, Stream* stream);
Status cuEventSynchronize(Event* event);
Status cuEventElapsedTime(float* milliseconds, Event* start, Event* end);

Status cuModuleLoadData(Module** module, const void* image);
Status cuModuleUnload(Module* module);
Status cuModuleGetFunction(Function** function, Module* module, const char* name);
Status cuLaunchKernel(Function* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                      unsigned block_y, unsigned block_z, unsigned shared_bytes, Stream* stream,
                      void** parameters, void** extra);
Status cuGraphCreate(Graph** graph, unsigned flags);
Status cuGraphDestroy(Graph* graph);
Status cuGraphAddKernelNode(GraphNode** node, Graph* graph, GraphNode* const* dependencies, std::size_t count,
                            const Launch* launch);
Status cuGraphInstantiateWithFlags(GraphExec** executable, Graph* graph, unsigned long long flags);
Status cuGraphExecDestroy(GraphExec* executable);
Status cuGraphLaunch(GraphExec* executable, Stream* stream);

const char* cublasGetStatusName(int status);
int cublasCreate_v2(Blas** handle);
int cublasDestroy_v2(Blas* handle);
int cublasSetStream_v2(Blas* handle, Stream* stream);
int cublasSetMathMode(Blas* handle, int mode);
int cublasGemmStridedBatchedEx_64(Blas* handle, int transpose_a, int transpose_b, long m, long n, long k,
                                  const void* alpha, Address a, int a_type, long a_pitch, long long a_stride,
                                  Address b, int b_type, long b_pitch, long long b_stride, const void* beta,
                                  Address c, int c_type, long c_pitch, long long c_stride, long batches,
                                  int compute_type, int algorithm);

NvrtcStatus nvrtcVersion(int* major, int* minor);
const char* nvrtcGetErrorString(NvrtcStatus status);
NvrtcStatus nvrtcGetNumSupportedArchs(int* count);
NvrtcStatus nvrtcGetSupportedArchs(int* architectures);
NvrtcStatus nvrtcCreateProgram(Program** program, const char* source, const char* name, int header_count,
                               const char* const* headers, const char* const* header_names);
NvrtcStatus nvrtcDestroyProgram(Program** program);
NvrtcStatus nvrtcCompileProgram(Program* program, int option_count, const char* const* options);
NvrtcStatus nvrtcGetProgramLogSize(Program* program, std::size_t* size);
NvrtcStatus nvrtcGetProgramLog(Program* program, char* log);
NvrtcStatus nvrtcGetPTXSize(Program* program, std::size_t* size);
NvrtcStatus nvrtcGetPTX(Program* program, char* ptx);
NvrtcStatus nvrtcGetCUBINSize(Program* program, std::size_t* size);
NvrtcStatus nvrtcGetCUBIN(Program* program, char* cubin);
}
#pragma GCC visibility pop

}  // namespace sinter::simulator

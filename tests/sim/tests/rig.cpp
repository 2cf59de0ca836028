#include "tests/sim/tests/rig.hpp"

#include <nvrtc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

namespace sim::test {
namespace {

struct Board {
  pthread_barrier_t barrier;
  int count;
  char notes[8][128];
};

Board* board = nullptr;
int own_rank = 0;

[[noreturn]] void run_child(const Switches& switches, const std::function<void(int)>& body) {
  alarm(120);  // a hang becomes a failure, and no process outlives the test for long
  unsetenv("CUDA_VISIBLE_DEVICES");
  for (const auto& [name, value] : switches) {
    const bool standard = name == "CUDA_VISIBLE_DEVICES" || name == "NCCL_HOSTID";
    setenv(((standard ? "" : "RANKSWEEP_SIM_") + name).c_str(), value.c_str(), 1);
  }
  body(own_rank);
  std::fflush(stdout);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

}  // namespace

void in_processes(int count, const Switches& switches, const std::function<void(int)>& body) {
  board = static_cast<Board*>(
      mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_barrierattr_t shared;
  pthread_barrierattr_init(&shared);
  pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(&board->barrier, &shared, static_cast<unsigned>(count));
  board->count = count;
  std::fflush(stdout);
  std::vector<pid_t> children;
  for (own_rank = 0; own_rank < count; ++own_rank) {
    if (children.emplace_back(fork()) == 0) run_child(switches, body);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  munmap(board, sizeof(Board));
}

std::vector<std::string> meet(const std::string& mine) {
  mine.copy(board->notes[own_rank], sizeof board->notes[0]);
  pthread_barrier_wait(&board->barrier);
  std::vector<std::string> notes(static_cast<std::size_t>(board->count));
  for (std::size_t i = 0; i < notes.size(); ++i) notes[i].assign(board->notes[i], mine.size());
  pthread_barrier_wait(&board->barrier);
  return notes;
}

std::string compile(const std::string& source, const std::string& architecture, bool line_info) {
  const std::string text = "#define KERNEL extern \"C\" __global__ void kernel\n" + source;
  const std::string target = "-arch=" + architecture;
  const char* options[] = {target.c_str(), "-I" CUDA_INCLUDE_DIR, "--device-int128", "-lineinfo"};
  nvrtcProgram program = nullptr;
  EXPECT_OK(nvrtcCreateProgram(&program, text.c_str(), "test.cu", 0, nullptr, nullptr));
  const nvrtcResult result = nvrtcCompileProgram(program, line_info ? 4 : 3, options);
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string output(size, '\0');
  nvrtcGetProgramLog(program, output.data());
  EXPECT_OK(result) << output;
  const bool to_ptx = architecture.starts_with("compute_");
  (to_ptx ? nvrtcGetPTXSize : nvrtcGetCUBINSize)(program, &size);
  output.resize(size);
  (to_ptx ? nvrtcGetPTX : nvrtcGetCUBIN)(program, output.data());
  nvrtcDestroyProgram(&program);
  return output;
}

Gpu::Gpu(int device) : rank(own_rank) {
  CUcontext context = nullptr;
  EXPECT_OK(cuInit(0));
  EXPECT_OK(cuDevicePrimaryCtxRetain(&context, device));
  EXPECT_OK(cuCtxSetCurrent(context));
  EXPECT_OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
}

CUdeviceptr Gpu::allocate(std::size_t bytes) const {
  CUdeviceptr pointer = 0;
  EXPECT_OK(cuMemAlloc(&pointer, bytes));
  return pointer;
}

CUfunction Gpu::load(const std::string& source) const {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  EXPECT_OK(cuModuleLoadData(&module, compile(source).data()));
  EXPECT_OK(cuModuleGetFunction(&kernel, module, "kernel"));
  return kernel;
}

CUgraphExec Gpu::capture(const std::function<void()>& work) const {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  EXPECT_OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  work();
  EXPECT_OK(cuStreamEndCapture(stream, &graph));
  EXPECT_OK(cuGraphInstantiateWithFlags(&executable, graph, 0));
  EXPECT_OK(cuGraphDestroy(graph));
  return executable;
}

long Gpu::nanoseconds(const std::function<void()>& work) const {
  CUevent events[2] = {};
  for (CUevent& event : events) EXPECT_OK(cuEventCreate(&event, 0));
  EXPECT_OK(cuEventRecord(events[0], stream));
  work();
  EXPECT_OK(cuEventRecord(events[1], stream));
  EXPECT_OK(synchronise());
  float milliseconds = 0;
  EXPECT_OK(cuEventElapsedTime(&milliseconds, events[0], events[1]));
  return std::lround(milliseconds * 1e6);
}

CUresult Gpu::follow(const Gpu& other) const {
  CUevent event = nullptr;
  EXPECT_OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
  EXPECT_OK(cuEventRecord(event, other.stream));
  const CUresult result = cuStreamWaitEvent(stream, event, 0);
  EXPECT_OK(cuEventDestroy(event));
  return result;
}

volatile int* Gpu::shut_gate() const {
  void* flag = nullptr;
  CUdeviceptr mapped = 0;
  EXPECT_OK(cuMemHostAlloc(&flag, sizeof(int), CU_MEMHOSTALLOC_DEVICEMAP));
  EXPECT_OK(cuMemHostGetDevicePointer(&mapped, flag, 0));
  *static_cast<int*>(flag) = 0;
  const auto gate = load(R"(
    KERNEL(volatile int* flag) {
      unsigned long long start, now;
      asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
      while (*flag == 0) {
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
        if (now - start > 100000000000ull) __trap();
      }
    })");
  EXPECT_OK(launch(gate, {}, mapped));
  return static_cast<volatile int*>(flag);
}

void on_gpus(int count, Switches switches, const std::function<void(Gpu&)>& body) {
  switches.emplace("GPUS", std::to_string(count));
  in_processes(count, switches, [&](int rank) {
    Gpu gpu(rank);
    body(gpu);
  });
}

}  // namespace sim::test

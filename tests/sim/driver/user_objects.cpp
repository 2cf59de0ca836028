// User objects: a destructor that runs once neither the host nor a graph holds a reference.

#include "tests/sim/device/graph.hpp"
#include "tests/sim/driver/call.hpp"

using namespace sim;

namespace {

struct UserObject {
  // Its deleter is the user's destructor. Graphs share it.
  std::shared_ptr<const void> payload;
  unsigned host_references;
};

using UserObjects = Handles<CUuserObject, UserObject>;

void release_references(CUuserObject handle, unsigned count) {
  const auto object = UserObjects::get(handle);
  require(count > 0 && count <= object->host_references, CUDA_ERROR_INVALID_VALUE,
          "the caller does not own that many references to the user object");
  object->host_references -= count;
  if (object->host_references == 0) UserObjects::remove(handle);
}

}  // namespace

CUresult cuUserObjectCreate(CUuserObject* handle, void* pointer, CUhostFn destroy,
                            unsigned references, unsigned flags) {
  return driver_call([&] {
    require(handle != nullptr && destroy != nullptr && references > 0 &&
                flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC,
            CUDA_ERROR_INVALID_VALUE);
    *handle =
        UserObjects::add(std::make_shared<UserObject>(UserObject{{pointer, destroy}, references}));
  });
}

CUresult cuUserObjectRelease(CUuserObject handle, unsigned count) {
  return driver_call([&] { release_references(handle, count); });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject handle, unsigned count,
                                 unsigned flags) {
  return driver_call([&] {
    Graphs::get(graph)->user_objects.push_back(UserObjects::get(handle)->payload);
    if (flags == CU_GRAPH_USER_OBJECT_MOVE) release_references(handle, count);
  });
}

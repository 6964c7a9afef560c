// Runs 1,000 asynchronous inferences on two threads, and prints the median of its own stopwatch, in nanoseconds.
// Usage: asynchronous BACKEND_FOLDER
#include <algorithm>
#include <armnn/ArmNN.hpp>
#include <chrono>
#include <iostream>
#include <thread>

using namespace armnn;

int main(int, char** arguments) {
    IRuntime::CreationOptions options;
    options.m_DynamicBackendsPath = arguments[1];
    IRuntimePtr runtime = IRuntime::Create(options);

    const TensorInfo info({1, 1024}, DataType::Float32), constant(info.GetShape(), DataType::Float32, 0, 0, true);
    INetworkPtr network = INetwork::Create();
    IConnectableLayer* chain[] = {network->AddInputLayer(0, "in"), network->AddActivationLayer({}, "first"),
                                  network->AddActivationLayer({}, "second"), network->AddOutputLayer(0, "out")};
    for (int index = 0; index < 3; ++index) {
        chain[index]->GetOutputSlot(0).SetTensorInfo(info);
        chain[index]->GetOutputSlot(0).Connect(chain[index + 1]->GetInputSlot(0));
    }
    NetworkId id;
    std::string error;
    INetworkProperties asynchronous(true, MemorySource::Undefined, MemorySource::Undefined);
    runtime->LoadNetwork(id, Optimize(*network, {"CpuRef"}, runtime->GetDeviceSpec()), error, asynchronous);

    std::vector<long> times(1000);
    auto work = [&](std::shared_ptr<experimental::IWorkingMemHandle> memory, size_t first) {
        std::vector<float> in(1024), out(1024);
        for (size_t run = first; run < times.size(); run += 2) {
            auto began = std::chrono::steady_clock::now();
            runtime->Execute(*memory, {{0, ConstTensor(constant, in.data())}}, {{0, Tensor(info, out.data())}});
            times[run] = std::chrono::nanoseconds(std::chrono::steady_clock::now() - began).count();
        }
    };
    std::thread one(work, runtime->CreateWorkingMemHandle(id), 0), other(work, runtime->CreateWorkingMemHandle(id), 1);
    one.join();
    other.join();
    std::sort(times.begin(), times.end());
    std::cout << times[times.size() / 2] << std::endl;
}

// A program with a backend that has a counter and an event of its own. With an argument, it switches profiling on.
#include <armnn/BackendRegistry.hpp>
#include <armnn/backends/IBackendInternal.hpp>
#include <chrono>
#include <filesystem>
#include <iostream>

#include "chain.h"

using namespace armnn;

std::atomic<int> samples{0};

struct Counting : profiling::IBackendProfilingContext {
    IBackendInternal::IBackendProfilingPtr service;
    std::vector<uint16_t> selected;

    uint16_t RegisterCounters(uint16_t highest) override {
        auto registry = service->GetCounterRegistrationInterface(highest);
        registry->RegisterCategory("Accelerator");
        return registry->RegisterCounter(0, "Accelerator", 1, 0, 1.0, "Temperature", "Always the same");
    }
    Optional<std::string> ActivateCounters(uint32_t, const std::vector<uint16_t>& counters) override {
        selected = counters;
        return EmptyOptional();
    }
    std::vector<profiling::Timestamp> ReportCounterValues() override {
        ++samples;
        return {{uint64_t(std::chrono::steady_clock::now().time_since_epoch().count()), {{0, 42}}}};
    }
    bool EnableProfiling(bool) override {
        auto timeline = service->GetSendTimelinePacket();
        timeline->SendTimelineEntityBinaryPacket(1000000);
        timeline->Commit();
        return true;
    }
    bool EnableTimelineReporting(bool) override { return true; }
};

struct Accelerator : IBackendInternal {
    const BackendId id = "Accelerator";

    const BackendId& GetId() const override { return id; }
    IWorkloadFactoryPtr CreateWorkloadFactory(const IMemoryManagerSharedPtr&) const override { return nullptr; }
    ILayerSupportSharedPtr GetLayerSupport() const override { return nullptr; }
    IBackendProfilingContextPtr CreateBackendProfilingContext(const IRuntime::CreationOptions&,
                                                              IBackendProfilingPtr& service) override {
        auto context = std::make_shared<Counting>();
        context->service = std::move(service);
        return context;
    }
};

int main(int count, char**) {
    BackendRegistryInstance().Register("Accelerator", [] { return std::make_unique<Accelerator>(); });
    IRuntime::CreationOptions options;
    options.m_ProfilingOptions.m_EnableProfiling = options.m_ProfilingOptions.m_TimelineEnabled = count > 1;
    auto runtime = IRuntime::Create(options);
    Chain chain(*runtime);
    chain.run(100);
    auto threads = std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
    std::cout << (threads > 1 ? "service on" : "service off") << std::endl;
    for (int waited_ms = 0; threads > 1 && samples < 5 && waited_ms < 20000; ++waited_ms) usleep(1000);
}

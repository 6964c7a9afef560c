// Debian's header for backends includes three that it does not ship. The test's backend needs only their names.
#pragma once
#include <memory>

namespace armnn {
class Optimization;
class SubgraphView {};
class ISubgraphViewConverter {};
class Graph {};
using SubGraph = SubgraphView;
using ISubGraphConverter = ISubgraphViewConverter;
class IWorkloadFactory {};
class ILayerSupport;
}  // namespace armnn

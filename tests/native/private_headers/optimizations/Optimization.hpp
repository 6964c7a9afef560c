#include <SubgraphView.hpp>

#include "sdk/similarity/sources.hpp"

#include <algorithm>

namespace strata {
namespace {

struct Paper {
  std::vector<std::string> methods;
  const char* cited;
  const char* reference;
};

const std::vector<Paper> papers{
    {{"SVCCA", "DFT-CCA"},
     "Raghu et al. (2017)",
     "Raghu, M., Gilmer, J., Yosinski, J. and Sohl-Dickstein, J. (2017). SVCCA: singular vector "
     "canonical correlation analysis for deep learning dynamics and interpretability. NeurIPS."},
    {{"CCA"},
     "Hotelling (1936)",
     "Hotelling, H. (1936). Relations between two sets of variates. Biometrika 28, 321–377."},
    {{"PWCCA"},
     "Morcos et al. (2018)",
     "Morcos, A. S., Raghu, M. and Bengio, S. (2018). Insights on representational similarity in "
     "neural networks with canonical correlation. NeurIPS."},
    {{"CKA", "linear regression"},
     "Kornblith et al. (2019)",
     "Kornblith, S., Norouzi, M., Lee, H. and Hinton, G. (2019). Similarity of neural network "
     "representations revisited. ICML."},
    {{"Procrustes"},
     "Ding et al. (2021)",
     "Ding, F., Denain, J.-S. and Steinhardt, J. (2021). Grounding representation similarity with "
     "statistical testing. NeurIPS."},
    {{"RSA"},
     "Kriegeskorte et al. (2008)",
     "Kriegeskorte, N., Mur, M. and Bandettini, P. (2008). Representational similarity analysis. "
     "Frontiers in Systems Neuroscience 2, 4."},
    {{"distance correlation"},
     "Székely et al. (2007)",
     "Székely, G. J., Rizzo, M. L. and Bakirov, N. K. (2007). Measuring and testing dependence by "
     "correlation of distances. Annals of Statistics 35, 2769–2794."},
    {{"GULP"},
     "Boix-Adserà et al. (2022)",
     "Boix-Adserà, E., Lawrence, H., Stepaniants, G. and Rigollet, P. (2022). GULP: a "
     "prediction-based metric between representations. NeurIPS."},
    {{"mutual k-NN"},
     "Huh et al. (2024)",
     "Huh, M., Cheung, B., Wang, T. and Isola, P. (2024). The Platonic representation hypothesis. "
     "ICML."},
    {{"aligned cosine", "second-order cosine", "Jaccard", "rank similarity", "neuron match"},
     "Klabunde et al. (2025)",
     "Klabunde, M. et al. (2025). ReSi: a comprehensive benchmark for representational similarity "
     "measures. ICLR."}};

} // namespace

std::string cite(const std::string& method, Value& made) {
  const auto paper = std::ranges::find_if(
      papers, [&](const Paper& each) { return std::ranges::contains(each.methods, method); });
  if (paper == papers.end()) {
    return "";
  }
  made.citations.emplace_back(paper->reference);
  return std::string(", after ") + paper->cited;
}

} // namespace strata

"""The publications that a methods paragraph cites, by the text of their citation. See docs/bibliography.md."""

REFERENCES = {
    "Bennett 1976": "Efficient estimation of free energy differences from Monte Carlo data. J. Comput. Phys. 22, 245",
    "Chow and Liu 1968": (
        "Approximating discrete probability distributions with dependence trees. IEEE Trans. Inf. Theory 14, 462"
    ),
    "Crooks 1999": (
        "Entropy production fluctuation theorem and the nonequilibrium work relation for free energy differences. "
        "Phys. Rev. E 60, 2721"
    ),
    "Fearnhead and Clifford 2003": (
        "On-line inference for hidden Markov models via particle filters. J. R. Stat. Soc. B 65, 887"
    ),
    "Hukushima and Iba 2003": "Population annealing and its application to a spin glass. AIP Conf. Proc. 690, 200",
    "Ma 1981": "Calculation of entropy from data of motion. J. Stat. Phys. 26, 221",
    "Miller 1955": "Note on the bias of information estimates. In Information Theory in Psychology, 95",
    "Muntoni et al. 2021": (
        "adabmDCA: adaptive Boltzmann machine learning for biological sequences. BMC Bioinformatics 22, 528"
    ),
    "Neal 2001": "Annealed importance sampling. Stat. Comput. 11, 125",
    "Kraskov, Stögbauer and Grassberger 2004": "Estimating mutual information. Phys. Rev. E 69, 066138",
    "Nemenman, Shafee and Bialek 2002": "Entropy and inference, revisited. NIPS 14",
    "Nemenman, Wall and Strauss 2015": "Of fishes and birthdays. arXiv:1502.02364",
    "Rosset et al. 2026": (
        "adabmDCA 2.0: a flexible but easy-to-use package for Direct Coupling Analysis. Methods Mol. Biol. 2979, 83"
    ),
    "Shirts and Chodera 2008": (
        "Statistically optimal analysis of samples from multiple equilibrium states. J. Chem. Phys. 129, 124105"
    ),
    "Tieleman 2008": "Training restricted Boltzmann machines using approximations to the likelihood gradient. ICML",
    "Trinquier et al. 2021": (
        "Efficient generative modeling of protein sequences using simple autoregressive models. Nat. Commun. 12, 5800"
    ),
    "Valiant and Valiant 2013": "Estimating the unseen: improved estimators for entropy and other properties. NIPS 26",
}

from .auditory import gammatones as gammatones
from .basis import basis_pursuit as basis_pursuit
from .code import SparseCode as SparseCode
from .dictionary import Dictionary as Dictionary
from .learning import learn_dictionary as learn_dictionary
from .matching import matching_pursuit as matching_pursuit

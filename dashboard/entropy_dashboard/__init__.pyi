from .app import App as App
from .exercises import check_answer as check_answer
from .panels.comparison import ComparisonPanel as ComparisonPanel
from .panels.family import FamilyPanel as FamilyPanel
from .panels.integration import IntegrationPanel as IntegrationPanel
from .panels.polymers import PolymerPanel as PolymerPanel
from .panels.samples import SamplesPanel as SamplesPanel
from .panels.tuning import TuningPanel as TuningPanel

"""What users pass. Nothing heavy is imported, so that help is quick."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from narwhals.typing import IntoDataFrame
    from scipy.sparse import sparray, spmatrix

Table: TypeAlias = "pd.DataFrame | IntoDataFrame | np.ndarray | sparray | spmatrix"
Row: TypeAlias = "Table | pd.Series | Mapping[str, object] | Sequence[object]"
Label: TypeAlias = Hashable  # a class, as the model spells it

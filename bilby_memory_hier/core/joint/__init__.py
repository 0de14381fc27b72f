"""The paper's population likelihood as equations on arrays, and its fast evaluation."""

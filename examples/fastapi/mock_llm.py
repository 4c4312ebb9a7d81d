"""Stands in for a model's API. A word is a token."""

from dataclasses import dataclass

MODEL = "demo-large"


@dataclass(frozen=True)
class Completion:
    text: str
    input_tokens: int
    output_tokens: int


class ModelError(Exception):
    """The model failed after it had read the prompt, which is still billed."""

    def __init__(self, input_tokens: int) -> None:
        super().__init__("the model failed")
        self.input_tokens = input_tokens


async def complete(prompt: str) -> Completion:
    """Answers with the first three words. The words `fail` and `crash` act out those two faults."""
    words = prompt.split()
    if "crash" in words:
        raise ConnectionError("the model is out of reach")
    if "fail" in words:
        raise ModelError(len(words))
    return Completion(" ".join(words[:3]), len(words), len(words[:3]))

"""A service that spends money on each call, within its callers' budgets. Run: WEIR_TOKEN=… uvicorn app:app"""

from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, Field

import budget
import mock_llm

# The most that one call can cost, given the longest prompt.
WORST_CASE_USD = "0.30"

app = FastAPI()


class Prompt(BaseModel):
    text: str = Field(max_length=10_000)


@app.exception_handler(budget.RefusedError)
def relay(_: Request, refusal: budget.RefusedError) -> Response:
    return Response(refusal.body, refusal.status, refusal.headers)


def identify(request: Request, key: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> dict[str, str]:
    return {"key": key.credentials, "ip": request.client.host if request.client else ""}


@app.post("/summarize")
async def summarize(
    prompt: Prompt, caller: Annotated[dict[str, str], Depends(identify)], response: Response
) -> dict[str, str]:
    async with budget.hold(caller, "summarize", WORST_CASE_USD) as hold:
        try:
            completion = await mock_llm.complete(prompt.text)
        except mock_llm.ModelError as error:
            hold.used = {"model": mock_llm.MODEL, "input_tokens": error.input_tokens}
            raise HTTPException(502, str(error), hold.headers) from error
        hold.used = {
            "model": mock_llm.MODEL,
            "input_tokens": completion.input_tokens,
            "output_tokens": completion.output_tokens,
        }
    response.headers.update(hold.headers)
    return {"summary": completion.text}

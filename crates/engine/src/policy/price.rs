//! Model prices, in LiteLLM's fields.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use crate::values::{Rate, Usd, is_default};

/// Past this many input tokens, the `_above_200k_tokens` prices apply to the whole request.
const LONG_CONTEXT_TOKENS: u64 = 200_000;
/// What an unpriced token costs: $150 and $600 a million, so a missing price never looks cheap.
const FALLBACK_INPUT: Decimal = Decimal::from_parts(150, 0, 0, false, 6);
const FALLBACK_OUTPUT: Decimal = Decimal::from_parts(600, 0, 0, false, 6);

/// Dollars for one token. Other fields of a LiteLLM entry are ignored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Price {
    #[serde(skip_serializing_if = "is_default")]
    pub input_cost_per_token: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub output_cost_per_token: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read_input_token_cost: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub input_cost_per_token_above_200k_tokens: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub output_cost_per_token_above_200k_tokens: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read_input_token_cost_above_200k_tokens: Option<Rate>,
    /// Rates by the length of the input. The highest band that it reaches prices the whole request.
    #[serde(skip_serializing_if = "is_default")]
    pub tiered_pricing: Vec<Band>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(default)]
pub struct Band {
    /// In input tokens; the band starts above the first. One without a range is not about tokens.
    pub range: Option<[f64; 2]>,
    #[serde(skip_serializing_if = "is_default")]
    pub input_cost_per_token: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub output_cost_per_token: Option<Rate>,
    #[serde(skip_serializing_if = "is_default")]
    pub cache_read_input_token_cost: Option<Rate>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cost {
    pub usd: Usd,
    /// Some tokens had no price and were charged at the fallback.
    pub estimated: bool,
}

impl Price {
    /// Whether it prices any token at all.
    pub fn is_priced(&self) -> bool {
        self.input_cost_per_token.is_some() || self.output_cost_per_token.is_some() || self.band(0).is_some()
    }

    /// The band that this many input tokens fall in.
    pub fn band(&self, input: u64) -> Option<&Band> {
        let starts = self.tiered_pricing.iter().filter_map(|band| Some((band.range?[0] as u64, band)));
        starts.filter(|(start, _)| *start < input.max(1)).max_by_key(|(start, _)| *start).map(|(_, band)| band)
    }

    /// `cached` tokens are part of `input`. The sum is rounded up once.
    pub fn cost(&self, input: u64, cached: u64, output: u64) -> Result<Cost, &'static str> {
        let pick = |long: Option<Rate>, usual| long.filter(|_| input > LONG_CONTEXT_TOKENS).or(usual);
        let input_rate = pick(self.input_cost_per_token_above_200k_tokens, self.input_cost_per_token);
        let cached_rate = pick(self.cache_read_input_token_cost_above_200k_tokens, self.cache_read_input_token_cost);
        let output_rate = pick(self.output_cost_per_token_above_200k_tokens, self.output_cost_per_token);
        let band = self.band(input);
        let input_rate = band.and_then(|band| band.input_cost_per_token).or(input_rate);
        let cached_rate = band.and_then(|band| band.cache_read_input_token_cost).or(cached_rate);
        let output_rate = band.and_then(|band| band.output_cost_per_token).or(output_rate);
        let parts = [
            (input.saturating_sub(cached), input_rate, FALLBACK_INPUT),
            (cached, cached_rate.or(input_rate), FALLBACK_INPUT),
            (output, output_rate, FALLBACK_OUTPUT),
        ];
        let dollars = parts
            .iter()
            .map(|(tokens, rate, fallback)| Decimal::from(*tokens) * rate.map_or(*fallback, |rate| rate.0))
            .sum();
        let estimated = parts.iter().any(|(tokens, rate, _)| *tokens > 0 && rate.is_none());
        Ok(Cost { usd: Usd::from_decimal(dollars)?, estimated })
    }
}

//! What is counted: calls, tokens and exact money.

use std::fmt;
use std::ops::{AddAssign, Index, IndexMut, SubAssign};
use std::str::FromStr;

use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde::{Deserialize, Serialize};

use super::{Invalid, Scalar};

const NANOS_PER_USD: u64 = 1_000_000_000;
/// More than any float takes to print. `Decimal` recurses for each character, so a longer text could end the stack.
const MAX_NUMBER_BYTES: usize = 400;

/// The most calls or tokens in one limit, check, hold or event.
pub const MAX_COUNT: u64 = 1_000_000_000_000;

pub(crate) fn check_count(field: &str, count: u64) -> Result<(), Invalid> {
    if count > MAX_COUNT {
        return Err(Invalid::new(field, "is more than 1,000,000,000,000"));
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum Meter {
    Calls,
    Tokens,
    Usd,
}

impl Meter {
    pub const ALL: [Self; 3] = [Self::Calls, Self::Tokens, Self::Usd];

    pub fn as_str(self) -> &'static str {
        ["calls", "tokens", "usd"][self as usize]
    }

    /// Labels an amount in this meter's own unit, which for money is nano-dollars.
    pub fn quantity(self, amount: u64) -> Quantity {
        match self {
            Self::Usd => Quantity::Usd(Usd(amount)),
            _ => Quantity::Count(amount),
        }
    }
}

/// One figure for each meter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Amounts([u64; 3]);

impl Amounts {
    pub fn new(calls: u64, tokens: u64, usd: Usd) -> Self {
        Self([calls, tokens, usd.0])
    }

    /// An amount on one meter.
    pub fn of(meter: Meter, amount: u64) -> Self {
        let mut amounts = Self::default();
        amounts[meter] = amount;
        amounts
    }

    pub fn usd(&self) -> Usd {
        Usd(self[Meter::Usd])
    }

    pub fn is_zero(&self) -> bool {
        *self == Self::default()
    }

    /// The lesser on each meter.
    pub fn at_most(self, most: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].min(most.0[index])))
    }
}

impl Index<Meter> for Amounts {
    type Output = u64;

    fn index(&self, meter: Meter) -> &u64 {
        &self.0[meter as usize]
    }
}

impl IndexMut<Meter> for Amounts {
    fn index_mut(&mut self, meter: Meter) -> &mut u64 {
        &mut self.0[meter as usize]
    }
}

/// It stops at zero.
impl SubAssign for Amounts {
    fn sub_assign(&mut self, less: Self) {
        for meter in Meter::ALL {
            self[meter] = self[meter].saturating_sub(less[meter]);
        }
    }
}

impl AddAssign for Amounts {
    fn add_assign(&mut self, more: Self) {
        for meter in Meter::ALL {
            self[meter] = self[meter].saturating_add(more[meter]);
        }
    }
}

pub(super) fn parse_decimal(text: &str) -> Result<Decimal, &'static str> {
    let text = text.trim();
    if text.is_empty() {
        return Err("is blank; give a number");
    }
    if text.len() > MAX_NUMBER_BYTES {
        return Err("is longer than 400 bytes");
    }
    let value: Decimal = text.parse().map_err(|_| "must be a plain number, such as 1000 or 0.25")?;
    if value < Decimal::ZERO {
        return Err("must not be negative");
    }
    Ok(value.abs().normalize())
}

/// A number that may have a dollar sign, and commas between its thousands.
fn parse_dollars(text: &str) -> Result<Decimal, &'static str> {
    let text = text.trim();
    let number = text.trim_start_matches('$').trim_start();
    // A bare `1,000` is one dollar wherever the comma marks decimals. A sign, a point or a second comma settles it.
    let is_settled = text.starts_with('$') || number.contains('.') || number.matches(',').count() > 1;
    if is_settled && has_thousands(number) { parse_decimal(&number.replace(',', "")) } else { parse_decimal(number) }
}

fn has_thousands(number: &str) -> bool {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let Some((first, rest)) = whole.split_once(',') else { return false };
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.split(',').all(|group| group.len() == 3)
        && whole.bytes().all(|byte| byte.is_ascii_digit() || byte == b',')
        && !fraction.contains(',')
}

/// Dollars, exact to the nano-dollar. Read from a number or a string; written as a decimal string.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = DecimalSchema))]
pub struct Usd(pub u64);

super::text_serde!(Usd);

impl Usd {
    /// The most that Weir reads as one amount: a billion dollars.
    pub const MAX_INPUT: Self = Self::dollars(1_000_000_000);

    pub const fn dollars(dollars: u64) -> Self {
        Self(dollars.saturating_mul(NANOS_PER_USD))
    }

    /// Rounds up to a whole nano-dollar.
    pub fn from_decimal(dollars: Decimal) -> Result<Self, &'static str> {
        dollars
            .checked_mul(NANOS_PER_USD.into())
            .and_then(|nanos| nanos.ceil().to_u64())
            .map(Self)
            .filter(|usd| *usd <= Self::MAX_INPUT)
            .ok_or("is more than 1,000,000,000 dollars")
    }
}

impl AddAssign for Usd {
    fn add_assign(&mut self, more: Self) {
        self.0 = self.0.saturating_add(more.0);
    }
}

/// It stops at zero.
impl SubAssign for Usd {
    fn sub_assign(&mut self, less: Self) {
        self.0 = self.0.saturating_sub(less.0);
    }
}

impl FromStr for Usd {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(|sent: SentUsd| sent.usd)
    }
}

/// Dollars as an event gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SentUsd {
    pub usd: Usd,
    /// Rounded up with its noise left in. Stored fingerprints are made of this.
    pub(crate) as_written: Usd,
}

impl From<Usd> for SentUsd {
    fn from(usd: Usd) -> Self {
        Self { usd, as_written: usd }
    }
}

impl FromStr for SentUsd {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let dollars = parse_dollars(text)?;
        Ok(Self { usd: Usd::from_decimal(without_noise(dollars))?, as_written: Usd::from_decimal(dollars)? })
    }
}

impl Serialize for SentUsd {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.usd.serialize(to)
    }
}

impl<'de> Deserialize<'de> for SentUsd {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Scalar::deserialize(from)?.text.parse().map_err(serde::de::Error::custom)
    }
}

/// A sum of floats gives 0.00030000000000000003 for 0.0003, which rounding up would make a nano-dollar more.
fn without_noise(dollars: Decimal) -> Decimal {
    // A float holds almost 16 digits, and a few sums spoil the last two.
    const SOUND_DIGITS: u32 = 14;
    if dollars.scale() <= 9 {
        return dollars;
    }
    let nearest_nano = dollars.round_dp(9);
    let is_noise = dollars.round_sf(SOUND_DIGITS) == nearest_nano.round_sf(SOUND_DIGITS);
    if is_noise { nearest_nano } else { dollars }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Not through `Decimal`, which would be a tenth of the time that a long report takes.
        let dollars = self.0 / NANOS_PER_USD;
        let mut fraction = self.0 % NANOS_PER_USD;
        if fraction == 0 {
            return write!(f, "{dollars}");
        }
        let mut places = 9;
        while fraction.is_multiple_of(10) {
            fraction /= 10;
            places -= 1;
        }
        write!(f, "{dollars}.{fraction:0places$}")
    }
}

/// Dollars for one token, which may be finer than a nano-dollar.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema), schema(value_type = DecimalSchema))]
pub struct Rate(pub Decimal);

impl Rate {
    /// From the price of a million tokens.
    pub fn from_million(usd: Usd) -> Self {
        Self(Decimal::from_i128_with_scale(usd.0.into(), 15).normalize())
    }

    pub fn per_million(self) -> Usd {
        Usd::from_decimal(self.0 * Decimal::from(1_000_000)).unwrap_or(Usd::MAX_INPUT)
    }
}

impl FromStr for Rate {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rate = parse_decimal(text)?;
        if rate > Decimal::ONE_THOUSAND {
            return Err("is more than 1,000 dollars for one token");
        }
        Ok(Self(rate))
    }
}

impl Serialize for Rate {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Rate {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Scalar::deserialize(from)?.text.parse().map_err(serde::de::Error::custom)
    }
}

/// An amount whose meter is known from elsewhere: a JSON number for counts, a string for dollars.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Quantity {
    Count(u64),
    Usd(Usd),
}

impl Quantity {
    /// The count, or the nano-dollars.
    pub fn amount(self) -> u64 {
        match self {
            Self::Count(amount) | Self::Usd(Usd(amount)) => amount,
        }
    }

    /// The amount in the meter's own unit.
    pub fn of(self, meter: Meter) -> Result<u64, &'static str> {
        match (self, meter) {
            (Self::Usd(usd), Meter::Usd) => Ok(usd.0),
            (Self::Count(dollars), Meter::Usd) => Usd::from_decimal(dollars.into()).map(|usd| usd.0),
            (Self::Count(count), _) if count <= MAX_COUNT => Ok(count),
            (Self::Count(_), _) => Err("is more than 1,000,000,000,000"),
            (Self::Usd(usd), _) if usd.0.is_multiple_of(NANOS_PER_USD) => Ok(usd.0 / NANOS_PER_USD),
            (Self::Usd(_), _) => Err("must be a whole number"),
        }
    }

    fn parse(text: &str, quoted: bool) -> Result<Self, &'static str> {
        let value = parse_dollars(text)?;
        match (Usd::from_decimal(without_noise(value)), value.is_integer()) {
            (Ok(usd), whole) if quoted || !whole => Ok(Self::Usd(usd)),
            (_, true) => value.to_u64().map(Self::Count).ok_or("is too large"),
            (usd, false) => usd.map(Self::Usd),
        }
    }
}

impl FromStr for Quantity {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text, false)
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Usd(usd) => usd.fmt(f),
        }
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let Scalar { text, quoted } = Scalar::deserialize(from)?;
        Self::parse(&text, quoted).map_err(serde::de::Error::custom)
    }
}

#[cfg(feature = "openapi")]
use schema::DecimalSchema;

#[cfg(feature = "openapi")]
mod schema {
    use utoipa::openapi::schema::{ObjectBuilder, SchemaType, Type};
    use utoipa::openapi::{RefOr, Schema};

    /// A number, or a decimal in a string.
    pub struct DecimalSchema;

    impl utoipa::PartialSchema for DecimalSchema {
        fn schema() -> RefOr<Schema> {
            ObjectBuilder::new()
                .schema_type(SchemaType::from_iter([Type::String, Type::Number]))
                .minimum(Some(0))
                .examples(["0.25"])
                .into()
        }
    }

    impl utoipa::ToSchema for DecimalSchema {
        fn name() -> std::borrow::Cow<'static, str> {
            "Decimal".into()
        }
    }

    impl utoipa::PartialSchema for super::Quantity {
        fn schema() -> RefOr<Schema> {
            DecimalSchema::schema()
        }
    }

    impl utoipa::ToSchema for super::Quantity {}
}

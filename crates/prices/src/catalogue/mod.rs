//! The catalogue: which provider and model a name means, and their rates.

mod entry;
mod file;
mod names;

use std::fmt;
use std::sync::{Arc, LazyLock};

use chrono::NaiveDate;
use hashbrown::HashMap;
use serde::Serialize;
use weir_engine::Invalid;
use weir_engine::policy::Edition;
use weir_engine::values::{Hash, from_json};

pub(crate) use entry::Entry;
use file::Rule;
use names::{EntryIndex, Names};

use crate::name::{Form, Prefix, lower_case};

const BUNDLED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/prices.json"));

/// These pass a call on at its provider's price, so they say nothing about the rates. Gemini's ids begin `models/`.
const GATEWAYS: [&str; 9] =
    ["", "litellm", "litellm_proxy", "portkey", "helicone", "vercel", "vercel_ai_gateway", "gateway", "models"];
const BEDROCK: &str = "aws";
/// Many of its names, such as `text-embedding-3-small`, follow no pattern.
const OPENAI: &str = "openai";

pub struct Catalogue {
    entries: Vec<Entry>,
    providers: Vec<Provider>,
    provider_ids: HashMap<String, usize>,
    /// The names that settle their provider.
    makers: Names,
    date: Option<NaiveDate>,
    digest: Hash,
}

struct Provider {
    id: String,
    other_ids: Option<Rule>,
    names: Names,
    resells: Vec<String>,
}

/// A model as the catalogue calls it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CatalogueId {
    pub provider: String,
    pub model: String,
}

/// The entry for a name, and how far it can be trusted.
#[derive(Clone, Copy)]
pub(crate) struct Listing<'a> {
    pub entry: &'a Entry,
    /// The provider resells the entry at its standard rates. Those of other service tiers are not known.
    pub is_resold: bool,
    /// The call went through a host that does not list the model, and that may charge otherwise.
    pub is_from_elsewhere: bool,
}

impl Listing<'_> {
    pub fn id(&self) -> CatalogueId {
        CatalogueId { provider: self.entry.provider.clone(), model: self.entry.id.clone() }
    }
}

impl Catalogue {
    /// The one that came with this build. It is read on the first call.
    pub fn bundled() -> Arc<Self> {
        static CATALOGUE: LazyLock<Arc<Catalogue>> =
            LazyLock::new(|| Arc::new(Catalogue::index(BUNDLED).expect("the tests read the bundled catalogue")));
        CATALOGUE.clone()
    }

    /// Reads the file that is published at [`CATALOGUE_URL`](crate::CATALOGUE_URL).
    pub fn parse(json: &[u8]) -> Result<Self, Invalid> {
        let json = json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json);
        let refuse = |why: &str| Invalid::new("body", format!("is not the data.json of genai-prices: {why}"));
        if json.trim_ascii_start().starts_with(b"{") {
            return Err(refuse("that is a list of providers. LiteLLM's file is imported as the operator's prices"));
        }
        // The library does not say where JSON is broken.
        from_json::<serde::de::IgnoredAny>(json)?;
        genai_prices::Calculator::from_json(json).map_err(|error| refuse(&error.to_string()))?;
        let catalogue = Self::index(json)?;
        if catalogue.entries.is_empty() {
            return Err(refuse("it lists no models"));
        }
        Ok(catalogue)
    }

    fn index(json: &[u8]) -> Result<Self, Invalid> {
        let listed: Vec<file::Provider> = from_json(json)?;
        let mut catalogue = Self {
            entries: Vec::new(),
            providers: Vec::new(),
            provider_ids: HashMap::new(),
            makers: Names::default(),
            date: last_checked(&listed),
            digest: Hash::of(json),
        };
        for provider in listed {
            catalogue.add_provider(provider).map_err(|why| Invalid::new("body", why))?;
        }
        if let Some(openai) = catalogue.provider_ids.get(OPENAI) {
            catalogue.makers.adopt(&catalogue.providers[*openai].names, |_| true);
        }
        Ok(catalogue)
    }

    fn add_provider(&mut self, provider: file::Provider) -> Result<(), String> {
        let first = self.entries.len();
        let mut names = Names::default();
        for model in provider.models {
            names.add_rule(&model.names, self.entries.len());
            let variants = model.price_variants.unwrap_or_default();
            let mut entry = Entry::new(&provider.id, model.id, model.prices, variants)?;
            entry.context_window = model.context_window;
            self.entries.push(entry);
        }
        // An id is a name too, unless a rule gives it to another entry.
        for (index, entry) in self.entries.iter().enumerate().skip(first) {
            names.add_name(&lower_case(&entry.id), index);
        }
        if let Some(rule) = &provider.model_match {
            self.makers.adopt(&names, |name| rule.matches(name));
        }
        self.provider_ids.insert(provider.id.clone(), self.providers.len());
        self.providers.push(Provider {
            id: provider.id,
            other_ids: provider.provider_match,
            names,
            resells: provider.fallback_model_providers.unwrap_or_default(),
        });
        Ok(())
    }

    /// The last day on which, by its own notes, one of its prices was checked. The file has no date of its own.
    pub fn date(&self) -> Option<NaiveDate> {
        self.date
    }

    pub fn edition(&self) -> Edition {
        Edition {
            date: self.date.map(|date| date.to_string()),
            providers: self.providers.len(),
            models: self.entries.len(),
            digest: self.digest,
            forced_over: None,
        }
    }

    pub fn id(&self, provider: Option<&str>, model: &str) -> Option<CatalogueId> {
        let provider = lower_case(provider.unwrap_or_default().trim());
        let model = lower_case(model.trim());
        self.find(&provider, &Form::all(&model)).map(|listing| listing.id())
    }

    /// Looks under the provider that was sent, then under those that the name's prefixes give, then under its maker.
    pub(crate) fn find(&self, provider: &str, forms: &[Form]) -> Option<Listing<'_>> {
        let mut is_from_elsewhere = false;
        if !GATEWAYS.contains(&provider) {
            if let Some(listing) = self.find_under(provider, forms) {
                return Some(listing);
            }
            is_from_elsewhere = true;
        }
        for (index, form) in forms.iter().enumerate() {
            let host = match form.dropped {
                Prefix::Path(host) if !GATEWAYS.contains(&host) => Some((host, &forms[index..])),
                Prefix::Dotted if forms[index - 1].dropped != Prefix::Dotted => Some((BEDROCK, &forms[index - 1..])),
                _ => None,
            };
            if let Some((host, forms)) = host {
                if let Some(listing) = self.find_under(host, forms) {
                    return Some(Listing { is_from_elsewhere, ..listing });
                }
                is_from_elsewhere = true;
            }
            if let Some(entry) = self.makers.find(&forms[index..=index]) {
                return Some(Listing { is_from_elsewhere, ..self.listing(entry) });
            }
        }
        None
    }

    fn find_under(&self, provider: &str, forms: &[Form]) -> Option<Listing<'_>> {
        let provider = self.provider(provider)?;
        if let Some(entry) = provider.names.find(forms) {
            return Some(self.listing(entry));
        }
        let entry = provider.resells.iter().find_map(|maker| self.provider(maker)?.names.find(forms))?;
        Some(Listing { is_resold: true, ..self.listing(entry) })
    }

    fn listing(&self, entry: EntryIndex) -> Listing<'_> {
        Listing { entry: &self.entries[entry], is_resold: false, is_from_elsewhere: false }
    }

    fn provider(&self, name: &str) -> Option<&Provider> {
        // LiteLLM has `azure_ai` and `fireworks_ai`, and Azure calls its service `azure-openai`.
        let id = if name.starts_with("azure") { "azure" } else { name.trim_end_matches("_ai") };
        if let Some(index) = self.provider_ids.get(id) {
            return Some(&self.providers[*index]);
        }
        self.providers.iter().find(|provider| provider.other_ids.as_ref().is_some_and(|rule| rule.matches(name)))
    }

    /// The catalogue's id for a provider that goes by several names.
    pub(crate) fn provider_id(&self, name: &str) -> Option<&str> {
        Some(&self.provider(name)?.id)
    }
}

impl fmt::Debug for Catalogue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Catalogue").field("models", &self.entries.len()).field("date", &self.date).finish()
    }
}

/// The latest date in a note such as "Rates verified on 2026-10-14". Other dates may be of changes still to come.
fn last_checked(providers: &[file::Provider]) -> Option<NaiveDate> {
    let of_models = providers.iter().flat_map(|provider| &provider.models).map(|model| &model.price_comments);
    let notes = providers.iter().map(|provider| &provider.price_comments).chain(of_models);
    let mut latest = None;
    for note in notes.flatten() {
        let note = note.to_lowercase();
        for rest in ["verified ", "checked "].into_iter().flat_map(|verb| note.split(verb).skip(1)) {
            let date = rest.trim_start_matches("on ").get(..10).and_then(|date| date.parse().ok());
            latest = latest.max(date);
        }
    }
    latest
}

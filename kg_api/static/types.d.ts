// The globals of the vendor scripts, and the fields of the REST responses that the page reads.

declare const maplibregl: typeof import("maplibre-gl");
// biome-ignore lint/suspicious/noExplicitAny: Yasgui is optional, and its types are not installed.
declare const Yasgui: any;

type LonLat = [number, number];
type Child = Node | string | number | boolean | null | undefined | Child[];
type QueryParameters = Record<string, string | number | boolean | undefined | string[]>;
type Cell = string | number | string[] | null | undefined;
/** A file from `url`, or from `createContent`. */
type DownloadFile = {
  label: string;
  suffix: string;
  url?: string;
  options?: RequestInit;
  createContent?: () => string;
};
type State = Record<string, string | undefined> & { city: string };

interface Page<T> {
  items: T[];
}
interface CitySummary {
  city: string;
  name: string;
  credit: string;
}
interface BrandSummary {
  brand: string;
  category: string;
  sites: number;
}
interface Statistics {
  sites_by_category: Record<string, number>;
  sites_by_brand: number[];
  sites_by_region: number[];
  categories: string[];
  areas: string[];
  measures: string[];
}
type Outlines = GeoJSON.FeatureCollection<
  GeoJSON.Geometry,
  { id: string; name: string; point: LonLat; mostly_outside?: boolean }
>;
interface Reason {
  factor: number;
  text: string;
}
interface RankingMetadata {
  brand: string;
  model: string;
  score_meaning: string;
  note: string | null;
}
interface RankedRegion {
  rank: number;
  region_id: string;
  region: string;
  district: string | null;
  score: number;
  reasons: Reason[];
  mostly_outside: boolean;
  lon?: number;
  lat?: number;
  from_own?: number;
  net_new_demand?: number;
  takes_from?: { name: string; region: string; share_lost: number }[];
}
interface Ranking extends RankingMetadata {
  regions: RankedRegion[];
  assumptions?: string[];
  spacing_metres?: number;
  demand_unit?: string;
}
interface BrandMap {
  ranks: (number | null)[];
  own: [string, number, number][];
  rivals: [string, number, number][];
}
interface Explanation extends RankingMetadata {
  score: number;
  existing_sites: number;
  reasons: Reason[];
}
interface Site {
  name: string;
  lon: number;
  lat: number;
}
interface Candidate extends Site {
  region_id: string | null;
  region: string | null;
  score: number | null;
  site_score: number | null;
  site_reasons: Reason[];
  broken_limits: string[];
  metres_to_own: number | null;
  metres_to_competitor: number | null;
  note: string | null;
  reasons: Reason[];
}
interface SiteRanking extends RankingMetadata {
  sites: Candidate[];
  site_score_meaning: string;
}
interface Forecast {
  notes: string[];
  sites: {
    name: string;
    forecast: number | null;
    low: number;
    high: number;
    note: string | null;
    drivers: { name: string; factor: number }[];
  }[];
}
interface Catchment {
  area_km2: number;
  pois: number;
  measures: Record<string, number | null>;
  own_stores: { name: string; poi: string; metres: number }[];
  competitors: unknown[];
  notes: string[];
  geometry: GeoJSON.Geometry;
}
interface StoreChange extends Site {
  status: string;
  poi: string | null;
  region: string | null;
  change: number;
  change_share: number | null;
}
interface Scenario {
  brand: string;
  demand_unit: string;
  demand_before: number;
  net_change: number;
  net_sales_change: number | null;
  existing_change: number;
  competitor_change: number;
  stores: StoreChange[];
  assumptions: string[];
  notes: string[];
}
interface RegionProfile {
  region: string;
  district: string | null;
  pois: number;
  mostly_outside: boolean;
  brands: Record<string, number>;
  categories: Record<string, number>;
  data: Record<string, number>;
  lacks_brands: Record<string, number>;
  lacks_categories: Record<string, number>;
  twins: { region_id: string; region: string }[];
  geometry: GeoJSON.Geometry;
}
interface Centre {
  rank: number;
  name: string;
  pois: number;
  square_km: number;
  hubs: number;
  region_ids: string[];
  official_areas: Record<string, number>;
  geometry: GeoJSON.Geometry;
}
interface Centres {
  centres: Centre[];
  quality: { method: string; share_of_pois: number; share_of_land: number; stability: number }[];
}
interface EntryForecast {
  hidden_brands: number;
  recall: number | null;
  most_widespread_recall: number;
  entrants: {
    rank: number;
    brand: string;
    category: string;
    score: number;
    sites_elsewhere: Record<string, number>;
    regions: string[];
  }[];
}
interface BrandShare {
  city: string;
  brand: string;
  sites: number;
  percent: number;
}
interface RdfTerm {
  type: string;
  value: string;
  datatype?: string;
}
interface SparqlResults {
  head: { vars: string[] };
  boolean?: boolean;
  results?: { bindings: Record<string, RdfTerm>[] };
}
interface DatasetList {
  datasets: { name: string; kind: string; rows: number; measures: string[] }[];
  allow_writes: boolean;
}
interface Upload {
  id: string;
  name: string;
}
interface Job {
  id: string;
  status: string;
  steps: string[];
  result: unknown;
  error: string | null;
}
interface TablePreview {
  headers: string[];
  rows: string[][];
  row_count: number;
  source: "table" | "features" | "raster";
  columns: Record<string, string>;
  measures: Record<string, string>;
  labels: Record<string, string>;
  geometry_fields: string[];
}
interface Outcome {
  outcome: string;
  count: number;
  rows: {
    line: number | null;
    name: string;
    address: string | null;
    lon: number | null;
    lat: number | null;
    poi_name: string | null;
    distance_metres: number | null;
    note: string | null;
  }[];
  points: [string, number, number][];
}
interface Review {
  summary: {
    name: string;
    added: number;
    matched: number;
    outside: number[];
    notes: string[];
    replaced_rows: number | null;
  };
  outcomes: Outcome[];
  brands: string[];
  values: Record<string, (number | null)[]>;
  bounds: LonLat[];
}
interface DryRun {
  table: TablePreview | null;
  sheets: string[];
  review: Review | null;
  error: string | null;
}

// The page's own records, which it keeps in `sessionStorage`.

/** An upload with the user's choices. `measures` are names and kinds, or null for those detected. */
interface Draft {
  upload: Upload;
  geometry?: Upload;
  kind: string;
  fields: Record<string, string>;
  columns: Record<string, string>;
  measures: [string, string][] | null;
}
/** A commit or a removal. `message` is shown if it succeeds. */
interface Write {
  message: string;
  jobId?: string;
  isCommit?: boolean;
  city?: string;
  brand?: string;
}

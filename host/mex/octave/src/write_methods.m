% Writes a method of gpuArray into `folder` for each function that Octave has, unless the function
% works as it is or has a file there. `cargo xtask mex` runs this.
%
% A function that no table here names is refused. Left alone, it might give a wrong answer, or an
% error that does not say what to do.
function write_methods (folder)
  % The private function that each of these is, which takes the name first.
  served.elementwise = {"logical", "mod", "rem", "atan2", "hypot", "xor"};
  served.reduce = {"sum", "prod", "mean", "any", "all", "cumsum", "cumprod"};
  served.deviation = {"std", "var"};
  served.extreme = {"min", "max"};

  % The compiled type answers these.
  operators = ["plus minus times rdivide ldivide power mtimes mrdivide mldivide mpower uplus ", ...
               "uminus lt le gt ge eq ne and or not transpose ctranspose subsref subsasgn end"];
  mappers = ["abs sign floor ceil round fix sqrt exp expm1 log log1p log2 log10 sin cos tan ", ...
             "asin acos atan sinh cosh tanh erf isnan isinf isfinite real conj single double"];
  sizes = ["size numel ndims length rows columns isempty isscalar isvector isrow iscolumn ", ...
           "ismatrix issquare size_equal sizeof reshape squeeze permute ipermute vec full"];
  kinds = ["class isa typeinfo isnumeric isfloat islogical isbool isreal iscomplex isinteger ", ...
           "issparse ischar isstring iscell iscellstr isstruct isfield isobject isjava ", ...
           "is_function_handle ismethod strcmp strcmpi disp display fdisp"];
  % These are written with the functions above, or only pass a value on.
  composed = "flip fliplr flipud deg2rad rad2deg filter2";
  carriers = "feval deal nthargout struct setfield setappdata assignin parseparams";
  kept = strsplit (strjoin ({operators, mappers, sizes, kinds, composed, carriers}));

  for [names, server] = served
    for name = names
      write (folder, name{1},
             sprintf ('[varargout{1:max(nargout, 1)}] = %s ("%s", varargin{:});', server, name{1}));
    end
  end
  for name = setdiff ([__builtins__(); __list_functions__()], kept)(:)'
    is_public = ! isempty (regexp (name{1}, '^[A-Za-z]\w*$', "once"));
    if (is_public && ! isfile (fullfile (folder, [name{1}, ".m"])))
      write (folder, name{1}, sprintf ('__warpkit__ ("refuse", "%s");', name{1}));
    end
  end
end

function write (folder, name, body)
  file = fopen (fullfile (folder, [name, ".m"]), "w");
  fprintf (file, "function varargout = %s (varargin)\n  %s\nend\n", name, body);
  fclose (file);
end
